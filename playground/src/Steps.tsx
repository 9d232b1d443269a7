import type { JSX } from 'preact';
import { Limited } from './Limited.js';
import type { Progress } from './planner.js';
import type { Commands } from './state.js';
import { sentence } from './wording.js';

/** A plan, with the steps that have been taken ticked off. */
export function Steps({ walk, commands }: { walk: Progress; commands: Commands }): JSX.Element {
  const { subject, title, steps, taken, deviation, standing } = walk;
  const isDone = taken === steps.length;
  const badge = deviation ? '! Went otherwise' : (isDone && walk.finalBadge) || walk.badge;
  const signOf = (index: number): string | number =>
    index >= taken ? index + 1 : deviation && index === taken - 1 ? '!' : '✓';
  return (
    <div class={`card walk ${deviation ? 'waits' : walk.tone}`} role="group" aria-label={title}>
      <h3 class="line">
        {title} <span class="badge">{badge}</span>
      </h3>
      <button class="close" aria-label="Close the plan" onClick={() => commands.plan()}>
        ✕
      </button>
      {steps.length > 0 && (
        <div class="row">
          <button disabled={taken === 0} onClick={commands.undo}>
            Back
          </button>
          {deviation ? (
            <button class="primary" onClick={() => commands.plan(subject)}>
              Plan again
            </button>
          ) : (
            <button class="primary" disabled={isDone} onClick={commands.step}>
              Next step
            </button>
          )}
          {'nodes' in subject && (
            <button
              onClick={() => commands.plan({ ...subject, lost: !subject.lost })}
              disabled={subject.lost && taken > 0}
            >
              {subject.lost ? 'Drain instead' : 'If lost instead'}
            </button>
          )}
        </div>
      )}
      <p>{deviation ? `Step ${taken} did not go as planned: ${deviation}` : sentence(walk.message)}</p>
      {standing && (
        <p class="standing">
          <strong>Now:</strong> {standing}
        </p>
      )}
      <Limited as="div" class="costs" items={walk.obstacles} first={4} noun="causes">
        {({ message, fix }) => (
          <div class="obstacle">
            <p>
              <strong>{walk.tone === 'good' ? 'Note:' : 'Why:'}</strong> {message}
            </p>
            {fix && (
              <p>
                <strong>Fix:</strong> {fix}
              </p>
            )}
          </div>
        )}
      </Limited>
      <Limited
        as="div"
        class="fixes"
        items={'lost' in subject && subject.lost && taken > 0 ? [] : walk.fixes}
        first={4}
        noun="fixes"
      >
        {({ label, actions }) => <button onClick={() => commands.act(actions)}>{sentence(label)}</button>}
      </Limited>
      <Limited as="div" class="costs" items={walk.costs} first={4} noun="entries">
        {({ label, message }) => (
          <p class="obstacle">
            <strong>{label}:</strong> {message}
          </p>
        )}
      </Limited>
      <Limited as="ol" class="steps" items={steps} first={12} least={taken + 1} noun="steps">
        {({ label }, index) => (
          <li class={signOf(index) === '✓' ? 'taken' : ''} aria-current={index === taken - 1 ? 'step' : undefined}>
            <span class="sign">{signOf(index)}</span> {label}
          </li>
        )}
      </Limited>
      {walk.assumptions.length > 0 && (
        <details>
          <summary>What this assumes</summary>
          <ul class="assumptions muted">
            {walk.assumptions.map((assumption) => (
              <li>{assumption}</li>
            ))}
          </ul>
        </details>
      )}
    </div>
  );
}
