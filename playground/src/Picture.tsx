import type { NodeVerdicts, NodeView, Overview, PodView, Requested } from 'podballast';
import type { JSX } from 'preact';
import { Limited } from './Limited.js';
import { withNodes, type Selection, type Shown } from './selection.js';
import type { Walk } from './walk.js';
import { podId, workloadId } from './wording.js';

const HUES = 8;
/** From this percentage on, a node has little room left. */
const NEARLY_FULL = 90;

export function stateOf({ unavailable, starting, node }: PodView): { name: string; sign: string; text: string } {
  if (!unavailable) return { name: 'up', sign: '✓', text: 'available' };
  if (starting) return { name: 'starting', sign: '…', text: node ? 'starting' : 'pending' };
  return { name: 'down', sign: '✕', text: unavailable };
}

function Fullness({ cpu, memory, pods }: Requested): JSX.Element {
  // The number of pods is worth a bar only where it is what runs out first.
  const bars = Object.entries({ CPU: cpu, Memory: memory, ...(pods > Math.max(cpu, memory) && { Pods: pods }) });
  return (
    <div class="fullness" title="How much of the node its pods request">
      {bars.map(([name, percent]) => (
        <div class={percent >= NEARLY_FULL ? 'full' : ''}>
          <span>{name}</span>
          <span class="bar" aria-hidden="true">
            <span class="fill" style={{ width: `${Math.min(percent, 100)}%` }} />
          </span>
          <span>{percent}%</span>
        </div>
      ))}
    </div>
  );
}

interface Props {
  overview: Overview;
  shown: Shown;
  walk?: Walk;
  /** What the nodes say to the chosen pod, if it is pending. */
  verdicts?: NodeVerdicts;
  selection?: Selection;
  onSelect(selection: Selection): void;
}

export function Picture({ overview, shown, walk, verdicts, selection, onSelect }: Props): JSX.Element {
  const choice = (kind: 'pod' | 'workload', id: string): { 'aria-pressed': boolean; onClick(): void } => ({
    'aria-pressed': selection?.kind === kind && selection.id === id,
    onClick: () => onSelect({ kind, id }),
  });
  const chosen = selection?.kind === 'nodes' ? selection : undefined;
  const planned = walk && 'nodes' in walk.subject ? walk.subject.nodes : [];
  const podsOn = Map.groupBy(shown.pods, ({ node }) => node);
  const zones = [...Map.groupBy(shown.nodes, ({ zone }) => zone)].sort(([a], [b]) => a.localeCompare(b));

  const pod = (pod: PodView): JSX.Element => {
    const state = stateOf(pod);
    const owner = overview.workloads[pod.workload ?? -1]?.reference.name;
    const suffix = owner && pod.name.split('-').at(-1);
    const marks = [
      pod.subset,
      pod.outdated && 'old',
      pod.surging && 'being replaced',
      planned.includes(pod.node) && walk?.marks.get(podId(pod)),
    ].filter(Boolean);
    return (
      <li key={podId(pod)}>
        <button
          class={`pod ${state.name} ${owner ? `hue-${(pod.workload ?? 0) % HUES}` : ''}`}
          aria-label={`Pod ${[owner ?? pod.name, suffix, ...marks].filter(Boolean).join(' ')}, ${state.text}`}
          title={`${podId(pod)}: ${state.text}`}
          {...choice('pod', podId(pod))}
        >
          <span class="title">
            <span class="sign">{state.sign}</span> <span class="name">{owner ?? pod.name}</span>
            {suffix && <span class="suffix"> {suffix}</span>}
          </span>
          {marks.map((mark) => (
            <span class="tag"> {mark}</span>
          ))}
        </button>
      </li>
    );
  };
  const pods = (name: string): JSX.Element => (
    <Limited as="ul" class="pods" items={podsOn.get(name) ?? []} first={12} noun="pods">
      {pod}
    </Limited>
  );
  const node = ({ name, cordoned, requested }: NodeView): JSX.Element => {
    const rule = verdicts && Object.hasOwn(verdicts.refused, name) && verdicts.refused[name];
    return (
      <div
        key={name}
        class={`node ${cordoned ? 'cordoned' : ''} ${planned.includes(name) ? 'planned' : ''}`}
        role="group"
        aria-label={name}
      >
        <button
          class="node-name"
          aria-label={`Node ${name}${cordoned ? ', cordoned' : ''}`}
          aria-pressed={chosen?.nodes.includes(name) ?? false}
          onClick={() => onSelect(withNodes(selection, [name]))}
        >
          <span class="name">{name}</span>
          {cordoned && <span class="tag"> cordoned</span>}
        </button>
        {verdicts && <p class={`fit ${rule ? 'bad' : 'good'}`}>{rule ? `✕ ${rule}` : '✓ Accepts it'}</p>}
        {requested && <Fullness {...requested} />}
        {podsOn.has(name) ? pods(name) : <p class="muted empty">no pods</p>}
      </div>
    );
  };
  // A search hides some of a zone's nodes, and they are part of it all the same.
  const chooseZone = (zone: string): void =>
    onSelect(
      withNodes(
        selection,
        overview.nodes.filter((node) => node.zone === zone).map(({ name }) => name),
        zone,
      ),
    );

  return (
    <>
      <Limited as="ul" class="workloads" items={shown.workloads} first={12} noun="workloads">
        {(workload) => (
          <li key={workloadId(workload)}>
            <button
              class={`workload hue-${overview.workloads.indexOf(workload) % HUES}`}
              {...choice('workload', workloadId(workload))}
            >
              <span class="muted">{workload.reference.kind}</span>{' '}
              <strong class="name">{workload.reference.name}</strong>{' '}
              <span>
                {workload.available}
                {workload.replicas !== null && `/${workload.replicas}`}
              </span>
            </button>
          </li>
        )}
      </Limited>
      {podsOn.has('') && (
        <div class="zone unscheduled">
          <h3>Waiting for a node. Choose one to see why.</h3>
          {pods('')}
        </div>
      )}
      <Limited as="div" class="zones" items={zones} first={6} noun="zones">
        {([zone, nodes]) => (
          <div key={zone} class="zone">
            <h3>
              {zone ? (
                <button
                  class="zone-name"
                  aria-label={`Zone ${zone}`}
                  aria-pressed={chosen?.zone === zone}
                  onClick={() => chooseZone(zone)}
                >
                  {zone}
                </button>
              ) : (
                'No zone'
              )}
            </h3>
            <Limited as="div" class="nodes" items={nodes} first={zones.length > 1 ? 4 : 12} noun="nodes">
              {node}
            </Limited>
          </div>
        )}
      </Limited>
      {overview.pods.length === 0 ? (
        <p class="notice">There are no pods here. “Let pods turn ready” has the workloads make theirs.</p>
      ) : shown.pods.length + shown.nodes.length === 0 ? (
        <p class="notice">No pod or node matches.</p>
      ) : (
        <p class="legend muted">
          <span>✓ available</span> <span>… starting</span> <span>✕ unavailable</span>
        </p>
      )}
    </>
  );
}
