import type { Decision, PatchOperation, SimulationEvent } from 'podballast';
import type { JSX } from 'preact';
import { Limited } from './Limited.js';
import { sentence } from './wording.js';
import { yamlLines } from './yaml.js';

const keysOf = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));

function valueAt(object: unknown, pointer: string): unknown {
  return keysOf(pointer).reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], object);
}

function Diff({ patch, before }: { patch: PatchOperation[]; before: unknown }): JSX.Element {
  const lines = (sign: string, value: unknown): string => yamlLines(value).join('\n').replace(/^/gm, `${sign} `);
  return (
    <pre class="diff">
      {patch.map((operation) => (
        <>
          <span class="muted">{keysOf(operation.path).join('.')}</span>
          {operation.op !== 'add' && <del>{lines('-', valueAt(before, operation.path))}</del>}
          {operation.op !== 'remove' && <ins>{lines('+', operation.value)}</ins>}
        </>
      ))}
    </pre>
  );
}

function Verdict({ decision, before, isOpen }: { decision: Decision; before: unknown; isOpen: boolean }): JSX.Element {
  const { allowed, code, reason, message, warnings, patch, explanation } = decision;
  const steps = explanation.filter(({ step }) => step !== 'verdict');
  const refusal = reason === 'WaitingForReplacement' ? ['waits', '… Not yet'] : ['bad', '✕ Refused'];
  return (
    <li class={`card verdict ${allowed ? 'good' : refusal[0]}`}>
      <p class="line">
        <strong class="badge">{allowed ? '✓ Allowed' : `${refusal[1]} (${code})`}</strong>{' '}
        <code class="muted">{reason}</code>
      </p>
      <p>{sentence(message)}</p>
      {warnings
        .filter((warning) => warning !== message)
        .map((warning) => (
          <p>Warning: {warning}</p>
        ))}
      {steps.length > 0 && (
        <details open={isOpen}>
          <summary>Why</summary>
          <ul class="why">
            {steps.map(({ object, message, pods }, index) => (
              <li>
                {object && object !== steps[index - 1]?.object && <strong>{object}</strong>}
                <p>{sentence(message)}</p>
                {pods?.map(({ name, why }) => (
                  <p class="muted">
                    {name} is {why}
                  </p>
                ))}
              </li>
            ))}
          </ul>
        </details>
      )}
      {patch.length > 0 && (
        <details open={isOpen}>
          <summary>What changes in the pod</summary>
          <Diff patch={patch} before={before} />
        </details>
      )}
    </li>
  );
}

/** What the last move did, in order. The first refusal, or else the first verdict, is shown in full. */
export function Verdicts({ events }: { events: SimulationEvent[] }): JSX.Element {
  const opened = events.find(({ decision }) => decision?.allowed === false) ?? events.find(({ decision }) => decision);
  return (
    <Limited as="ol" class="events" items={events} first={20} noun="events">
      {(event) =>
        event.decision ? (
          <Verdict decision={event.decision} before={valueAt(event.request, '/object')} isOpen={event === opened} />
        ) : (
          <li class="event muted">{sentence(event.message)}</li>
        )
      }
    </Limited>
  );
}
