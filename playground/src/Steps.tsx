import type { JSX } from 'preact';
import { Limited } from './Limited.js';
import type { Commands } from './state.js';
import { sentence } from './Verdicts.js';
import type { Walk } from './walk.js';

const BADGES = { good: '✓ Finishes', waits: '… Waits', depends: '? Depends', bad: '✕ Blocked' };

/** A plan, with the steps that have been taken ticked off. */
export function Steps({ walk, taken, commands }: { walk: Walk; taken: number; commands: Commands }): JSX.Element {
  const next = walk.steps[taken];
  return (
    <div class={`card walk ${walk.outcome}`} role="group" aria-label={walk.title}>
      <h3 class="line">
        {walk.title} <span class="badge">{BADGES[walk.outcome]}</span>
      </h3>
      <p>{sentence(walk.message)}</p>
      {walk.obstacles.slice(0, 10).map(({ message, fix }) => (
        <div class="obstacle">
          <p>
            <strong>{walk.outcome === 'good' ? 'Note:' : 'Why:'}</strong> {message}
          </p>
          {fix && (
            <p>
              <strong>Fix:</strong> {fix}
            </p>
          )}
        </div>
      ))}
      <Limited as="div" class="costs" items={walk.costs} first={6} noun="entries">
        {({ label, message }) => (
          <div class="obstacle">
            <p>
              <strong>{label}:</strong> {message}
            </p>
          </div>
        )}
      </Limited>
      <Limited as="ol" class="steps" items={walk.steps} first={12} noun="steps">
        {({ label }, index) => (
          <li class={index < taken ? 'taken' : ''} aria-current={index === taken - 1 ? 'step' : undefined}>
            <span class="sign">{index < taken ? '✓' : index + 1}</span> {label}
          </li>
        )}
      </Limited>
      {walk.steps.length > 0 && (
        <div class="row">
          <button disabled={taken === 0} onClick={commands.undo}>
            Back
          </button>
          <button class="primary" disabled={!next} onClick={commands.step}>
            Next step
          </button>
        </div>
      )}
      <details>
        <summary>What this assumes</summary>
        <ul class="assumptions muted">
          {walk.assumptions.map((assumption) => (
            <li>{assumption}</li>
          ))}
        </ul>
      </details>
    </div>
  );
}
