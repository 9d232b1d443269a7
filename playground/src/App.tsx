import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { Cluster } from './Cluster.js';
import { Editor } from './Editor.js';
import { examples } from './examples.js';
import { droppedFiles } from './files.js';
import { Raw } from './Raw.js';
import { usePlayground } from './state.js';
import { kept } from './storage.js';
import { switchTheme } from './theme.js';

const TABS = { cluster: 'Cluster', manifests: 'Manifests', raw: 'Raw JSON' };
type Tab = keyof typeof TABS;

export function App(): JSX.Element {
  const [state, isBusy, commands] = usePlayground();
  const { source, frame, problems, notice, isStale } = state;
  const [tab, setTab] = useState<Tab>('cluster');
  const chooser = useRef<HTMLInputElement>(null);
  const drop = (event: DragEvent): void => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    commands.openFiles(droppedFiles(event.dataTransfer));
  };
  const example = examples.findIndex(({ text }) => text === source.text);
  const errors = problems.filter(({ severity }) => severity === 'error');
  // A misspelling is the cause of whatever else its object lacks.
  const fault = errors.find(({ code }) => code === 'unknown-field') ?? errors[0];

  return (
    <div class={`page showing-${tab}`} aria-busy={isBusy} onDragOver={(event) => event.preventDefault()} onDrop={drop}>
      <header>
        <h1>
          podballast <span class="muted">playground</span>
        </h1>
        <select
          aria-label="Example"
          value={example}
          onChange={({ currentTarget }) =>
            commands.open({ text: examples[Number(currentTarget.value)]?.text ?? kept('text') })
          }
        >
          <option value={-1} disabled={example < 0 || !kept('text')}>
            Your manifests
          </option>
          {examples.map(({ title }, index) => (
            <option value={index}>{title}</option>
          ))}
        </select>
        <span class="row">
          <button onClick={() => chooser.current?.click()}>Open files</button>
          <input
            hidden
            type="file"
            multiple
            ref={chooser}
            onChange={({ currentTarget }) => {
              if (currentTarget.files?.length) commands.openFiles([...currentTarget.files]);
              currentTarget.value = '';
            }}
          />
          <button onClick={commands.share}>Share</button>
          <button
            aria-label="Switch between light and dark"
            title="Switch between light and dark"
            onClick={switchTheme}
          >
            ◐
          </button>
        </span>
      </header>
      <main>
        {notice && (
          <div class={`banner ${notice.kind}`} role={notice.kind === 'error' ? 'alert' : 'status'}>
            <span>
              {notice.kind === 'error' ? '✕' : '✓'} {notice.text}
            </span>
            {notice.link && (
              <input
                readOnly
                aria-label="Link"
                value={notice.link}
                onFocus={({ currentTarget }) => currentTarget.select()}
              />
            )}
            <button onClick={commands.dismiss}>Dismiss</button>
          </div>
        )}
        <nav aria-label="View">
          {Object.entries(TABS).map(([id, title]) => (
            <button class={`tab tab-${id}`} aria-current={id === tab} onClick={() => setTab(id as Tab)}>
              {title}
              {id === 'manifests' && problems.length > 0 && <span class="tag">{problems.length}</span>}
            </button>
          ))}
          <span class="muted busy">Working…</span>
        </nav>
        <section class="manifests" aria-labelledby="manifests">
          <h2 id="manifests">
            Manifests <span class="muted">Paste or drop; nothing leaves the page.</span>
          </h2>
          <Editor
            source={source}
            problems={problems}
            onEdit={commands.type}
            onLargePaste={(text) => commands.openFiles([new File([text], 'The pasted text')])}
          />
        </section>
        <section class="view" aria-labelledby="view">
          <h2 id="view" class="unseen">
            {tab === 'raw' ? TABS.raw : TABS.cluster}
          </h2>
          {isStale && (
            <p class="banner error" role="alert">
              ✕ The manifests cannot be used
              {fault?.line ? ` (${source.files ? `${fault.file}, ` : ''}line ${fault.line})` : ''}: {fault?.message}
              {fault?.fix && `; ${fault.fix}`}
            </p>
          )}
          {frame &&
            (tab === 'raw' ? (
              <Raw moves={state.moves} frame={frame} />
            ) : (
              <Cluster state={state} frame={frame} commands={commands} />
            ))}
        </section>
      </main>
    </div>
  );
}
