import type { NodeVerdicts } from 'podballast';
import type { JSX } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Actions } from './Actions.js';
import { engine } from './engine.js';
import { hintOf } from './examples.js';
import { Gauges } from './Gauges.js';
import { Picture } from './Picture.js';
import { Search } from './Search.js';
import { filtered, namespacesOf, type Filter, type Selection } from './selection.js';
import type { Commands, State } from './state.js';
import { Steps } from './Steps.js';
import { Verdicts } from './Verdicts.js';
import { counted, podId } from './wording.js';
import type { Frame } from './worker.js';

/** Past this many pods or nodes, a name is easier typed than found. */
const MOST_WITHOUT_SEARCH = 40;
const NO_FILTER: Filter = { text: '', namespace: '' };

/** What the nodes say to the chosen pod, if it is pending. */
function useVerdicts({ moves }: State, frame: Frame, selection?: Selection): NodeVerdicts | string | undefined {
  const [known, setKnown] = useState<{ pod: object; verdicts: NodeVerdicts | string } | undefined>(undefined);
  const pod = selection?.kind === 'pod' && frame.overview.pods.find((pod) => !pod.node && podId(pod) === selection.id);
  useEffect(() => {
    if (!pod) return;
    void engine.then(async ({ session }) =>
      setKnown({ pod, verdicts: await session.explain(moves, pod.namespace, pod.name) }),
    );
  }, [pod]);
  return known?.pod === pod ? known?.verdicts : undefined;
}

export function Cluster({ state, frame, commands }: { state: State; frame: Frame; commands: Commands }): JSX.Element {
  const { moves, source } = state;
  const { overview, events, omitted, walk } = frame;
  const [selection, setSelection] = useState<Selection | undefined>(undefined);
  const [filter, setFilter] = useState(NO_FILTER);
  const [picture, outcome] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const namespaces = useMemo(() => namespacesOf(overview), [overview]);
  const hasSearch =
    namespaces.length > 1 || Math.max(overview.pods.length, overview.nodes.length) > MOST_WITHOUT_SEARCH;
  const shown = useMemo(() => filtered(overview, hasSearch ? filter : NO_FILTER), [overview, filter]);
  const verdicts = useVerdicts(state, frame, selection);

  useEffect(() => {
    if (source.isTyped) return;
    setSelection(undefined);
    setFilter(NO_FILTER);
    picture.current?.scrollTo(0, 0);
  }, [source]);
  useEffect(() => {
    // On a phone, the panel that opens would cover what was chosen.
    if (selection?.kind === 'nodes' && selection.isAdding) return;
    picture.current?.querySelector('[aria-pressed=true]')?.scrollIntoView({ block: 'nearest' });
  }, [selection]);
  useEffect(() => {
    // The button that was pressed is gone with its pod, and the keyboard must land somewhere useful.
    if (moves.length > 0 && document.activeElement === document.body) outcome.current?.focus({ preventScroll: true });
    outcome.current?.parentElement?.scrollTo(0, 0);
  }, [frame]);

  const close = (): void => {
    picture.current?.querySelector<HTMLElement>('[aria-pressed=true]')?.focus();
    setSelection(undefined);
  };
  const tick = (seconds: number) => () => commands.act([{ type: 'tick', seconds }]);
  const hint = hintOf(source.text);
  return (
    <div class="cluster" inert={state.isStale}>
      <div class="stage" ref={picture}>
        {hint && (
          <p class="hint">
            <strong>Try it.</strong> {hint}
          </p>
        )}
        <div class="toolbar">
          <span class="row">
            <button onClick={() => commands.act([{ type: 'ready' }])}>Let pods turn ready</button>
            <button disabled={moves.length === 0} onClick={commands.undo}>
              Undo
            </button>
            <button disabled={moves.length === 0} onClick={commands.reset}>
              Reset
            </button>
          </span>
          <span class="row" role="group" aria-label="Clock">
            <time class="muted" dateTime={overview.now}>
              {overview.now.slice(11, 19)}
            </time>
            <button onClick={tick(10)}>+10 s</button>
            <button onClick={tick(30)}>+30 s</button>
            <button onClick={tick(300)}>+5 min</button>
          </span>
        </div>
        {hasSearch && <Search overview={overview} namespaces={namespaces} filter={filter} onChange={setFilter} />}
        <Gauges overview={overview} shown={shown} />
        <Picture
          overview={overview}
          shown={shown}
          walk={walk}
          verdicts={typeof verdicts === 'string' ? undefined : verdicts}
          selection={selection}
          onSelect={setSelection}
        />
      </div>
      <div class={`side ${selection || walk || (moves.length > 0 && events.length > 0) ? 'active' : ''}`}>
        {(selection || !walk) && (
          <Actions
            overview={overview}
            selection={selection}
            verdicts={verdicts}
            commands={commands}
            onSelect={setSelection}
            onClose={close}
          />
        )}
        {walk && <Steps key={walk.title} walk={walk} commands={commands} />}
        <div class="outcome" ref={outcome} role="log" aria-label="What happened" tabIndex={0}>
          <Verdicts key={moves.length} events={events} />
          {omitted > 0 && <p class="event muted">Raw JSON has {counted(omitted, 'further event')}.</p>}
        </div>
      </div>
    </div>
  );
}
