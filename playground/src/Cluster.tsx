import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Actions } from './Actions.js';
import { hintOf } from './examples.js';
import { Gauges } from './Gauges.js';
import { Picture, type Selection } from './Picture.js';
import type { Commands, State } from './state.js';
import { Steps } from './Steps.js';
import { Verdicts } from './Verdicts.js';
import type { Frame } from './worker.js';

/** Past this many pods, a name is easier typed than found. */
const PODS_WITHOUT_FILTER = 40;

export function Cluster({ state, frame, commands }: { state: State; frame: Frame; commands: Commands }): JSX.Element {
  const { moves, walk, source } = state;
  const { overview, events } = frame;
  const [selection, setSelection] = useState<Selection | undefined>(undefined);
  const [filter, setFilter] = useState('');
  const [picture, outcome] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const hasFilter = overview.pods.length > PODS_WITHOUT_FILTER;
  const matches = (...texts: string[]): boolean => !hasFilter || texts.some((text) => text.includes(filter.trim()));

  useEffect(() => {
    if (!source.isTyped) setSelection(undefined);
  }, [source]);
  useEffect(() => {
    // The button that was pressed is gone with its pod, and the keyboard must land somewhere useful.
    if (events.length > 0 && document.activeElement === document.body) outcome.current?.focus({ preventScroll: true });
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
        {hasFilter && (
          <label class="row">
            Filter
            <input
              type="search"
              placeholder="Pod, node or namespace"
              value={filter}
              onInput={({ currentTarget }) => setFilter(currentTarget.value)}
            />
            <span class="muted">
              {overview.pods.length.toLocaleString('en')} pods on {overview.nodes.length.toLocaleString('en')} nodes
            </span>
          </label>
        )}
        <Gauges overview={overview} matches={matches} />
        <Picture overview={overview} matches={matches} selection={selection} onSelect={setSelection} />
      </div>
      <div class={`side ${selection || walk || events.length > 0 ? 'active' : ''}`}>
        <Actions overview={overview} selection={selection} commands={commands} onClose={close} />
        {walk && <Steps walk={walk} taken={moves.length - walk.from} commands={commands} />}
        <div class="outcome" ref={outcome} role="log" aria-label="What happened" tabIndex={0}>
          <Verdicts key={moves.length} events={events} />
        </div>
      </div>
    </div>
  );
}
