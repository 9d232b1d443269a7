import type { Action } from 'podballast';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { engine } from './engine.js';
import type { Exchange } from './worker.js';

const MOST_SHOWN = 200_000;

function Json({ title, file, json }: { title: string; file: string; json: string }): JSX.Element {
  const download = (): void => {
    const href = URL.createObjectURL(new Blob([json], { type: 'application/json' }));
    Object.assign(document.createElement('a'), { href, download: file }).click();
    URL.revokeObjectURL(href);
  };
  const isWhole = json.length <= MOST_SHOWN;
  return (
    <div class="json">
      <div class="line">
        <h3>{title}</h3>
        <button class="link" onClick={download}>
          Download {file}
        </button>
      </div>
      {!isWhole && (
        <p class="muted">This is the start of {json.length.toLocaleString('en')} characters; the download has all.</p>
      )}
      <pre tabIndex={0} role="group" aria-label={`${title} JSON`}>
        {isWhole ? JSON.stringify(JSON.parse(json), null, 2) : json.slice(0, MOST_SHOWN / 10)}
      </pre>
    </div>
  );
}

/** The contract's calls for the current state, as a host would make them. */
export function Raw({ moves }: { moves: Action[][] }): JSX.Element {
  const [chosen, choose] = useState<string | undefined>(undefined);
  const [exchange, setExchange] = useState<(Exchange & { operations: string[] }) | undefined>(undefined);
  useEffect(
    () => void engine.then(({ session }) => session.exchange(moves, chosen)).then(setExchange),
    [moves, chosen],
  );
  if (!exchange) return <p class="muted">Working…</p>;
  return (
    <div class="raw">
      <p class="row">
        <label>
          Operation{' '}
          <select value={exchange.operation} onChange={({ currentTarget }) => choose(currentTarget.value)}>
            {exchange.operations.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <span class="muted">
          To repeat it: <code>podballast call {exchange.operation} &lt; input.json</code>
        </span>
      </p>
      <Json title="Input" file="input.json" json={exchange.input} />
      <Json title="Answer" file="answer.json" json={exchange.output} />
    </div>
  );
}
