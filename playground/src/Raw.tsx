import type { Action, Operation } from 'podballast';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { engine } from './engine.js';
import type { Exchange, Frame, Json } from './worker.js';

function Part({ title, file, json }: { title: string; file: string; json: Json }): JSX.Element {
  const [copied, setCopied] = useState<{ json: Json; message: string } | undefined>(undefined);
  const download = (): void => {
    const href = URL.createObjectURL(json.blob);
    Object.assign(document.createElement('a'), { href, download: file }).click();
    URL.revokeObjectURL(href);
  };
  const copy = (): Promise<void> =>
    json.blob
      .text()
      .then((text) => navigator.clipboard.writeText(text))
      .then(
        () => setCopied({ json, message: 'Copied.' }),
        () => setCopied({ json, message: 'The browser does not allow copying.' }),
      );
  return (
    <div class="json">
      <div class="row">
        <h3>{title}</h3>
        <span class="muted" role="status">
          {copied?.json === json && copied.message}
        </span>
        <button aria-label={`Copy ${file}`} onClick={copy}>
          Copy
        </button>
        <button aria-label={`Download ${file}`} onClick={download}>
          Download
        </button>
      </div>
      {!json.isWhole && (
        <p class="muted">This is the start of {(json.blob.size / 1e6).toFixed(1)} MB. A copy has all.</p>
      )}
      <pre tabIndex={0} role="group" aria-label={`${title} JSON`}>
        {json.shown}
      </pre>
    </div>
  );
}

/** The contract's calls for the current state, as a host would make them. */
export function Raw({ moves, frame }: { moves: Action[][]; frame: Frame }): JSX.Element {
  const [chosen, choose] = useState<Operation>('simulate');
  const [exchange, setExchange] = useState<Exchange | undefined>(undefined);
  useEffect(
    () => void engine.then(({ session }) => session.exchange(moves, Boolean(frame.walk), chosen)).then(setExchange),
    [frame, chosen],
  );
  if (!exchange) return <p class="notice">Working…</p>;
  return (
    <div class="raw">
      <p class="row">
        <label>
          Operation{' '}
          <select value={exchange.operation} onChange={({ currentTarget }) => choose(currentTarget.value as Operation)}>
            {exchange.operations.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <span class="muted">
          To repeat it: <code>podballast call {exchange.operation} &lt; input.json</code>
        </span>
      </p>
      <Part title="Input" file="input.json" json={exchange.input} />
      <Part title="Answer" file="answer.json" json={exchange.output} />
    </div>
  );
}
