import type { NodeView, Overview, PodView, WorkloadView } from 'podballast';
import type { JSX } from 'preact';
import { Limited } from './Limited.js';

export interface Selection {
  kind: 'pod' | 'node' | 'workload';
  id: string;
}

export const podId = ({ namespace, name }: PodView): string => `${namespace}/${name}`;
export const workloadId = ({ namespace, reference }: WorkloadView): string =>
  `${namespace}/${reference.kind}/${reference.name}`;

const HUES = 8;

export function stateOf({ unavailable, starting }: PodView): { name: string; sign: string; text: string } {
  if (!unavailable) return { name: 'up', sign: '✓', text: 'available' };
  return starting ? { name: 'starting', sign: '…', text: 'starting' } : { name: 'down', sign: '✕', text: unavailable };
}

function grouped<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  }
  return groups;
}

interface Props {
  overview: Overview;
  matches(...texts: string[]): boolean;
  selection?: Selection;
  onSelect(selection: Selection): void;
}

export function Picture({ overview, matches, selection, onSelect }: Props): JSX.Element {
  const choice = (kind: Selection['kind'], id: string): { 'aria-pressed': boolean; onClick(): void } => ({
    'aria-pressed': selection?.kind === kind && selection.id === id,
    onClick: () => onSelect({ kind, id }),
  });
  const podsOn = grouped(
    overview.pods.filter((pod) => matches(podId(pod), pod.node)),
    (pod) => pod.node,
  );
  const nodes = overview.nodes.filter(({ name }) => podsOn.has(name) || matches(name));
  const zones = [...grouped(nodes, ({ zone }) => zone)].sort(([a], [b]) => a.localeCompare(b));
  const workloads = overview.workloads
    .map((workload, index) => ({ workload, index }))
    .filter(({ workload }) => matches(workloadId(workload)));

  const pod = (pod: PodView): JSX.Element => {
    const state = stateOf(pod);
    const owner = overview.workloads[pod.workload ?? -1]?.reference.name;
    const suffix = owner && pod.name.split('-').at(-1);
    const marks = [pod.subset, pod.outdated && 'old'].filter(Boolean);
    return (
      <li key={podId(pod)}>
        <button
          class={`pod ${state.name} ${owner ? `hue-${(pod.workload ?? 0) % HUES}` : ''}`}
          aria-label={`Pod ${[owner ?? pod.name, suffix, ...marks].filter(Boolean).join(' ')}, ${state.text}`}
          title={`${podId(pod)}: ${state.text}`}
          {...choice('pod', podId(pod))}
        >
          <span class="sign">{state.sign}</span>
          <span class="name">{owner ?? pod.name}</span>
          {suffix && <span class="suffix"> {suffix}</span>}
          {marks.map((mark) => (
            <span class="tag"> {mark}</span>
          ))}
        </button>
      </li>
    );
  };
  const pods = (name: string): JSX.Element => (
    <Limited as="ul" class="pods" items={podsOn.get(name) ?? []} first={30} noun="pods">
      {pod}
    </Limited>
  );
  const node = ({ name, cordoned }: NodeView): JSX.Element => (
    <div key={name} class={`node ${cordoned ? 'cordoned' : ''}`} role="group" aria-label={name}>
      <button class="node-name" aria-label={`Node ${name}${cordoned ? ', cordoned' : ''}`} {...choice('node', name)}>
        <span class="name">{name}</span>
        {cordoned && <span class="tag"> cordoned</span>}
      </button>
      {podsOn.has(name) ? pods(name) : <p class="muted empty">no pods</p>}
    </div>
  );

  return (
    <>
      <Limited as="ul" class="workloads" items={workloads} first={12} noun="workloads">
        {({ workload, index }) => (
          <li key={workloadId(workload)}>
            <button class={`workload hue-${index % HUES}`} {...choice('workload', workloadId(workload))}>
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
      <Limited as="div" class="zones" items={zones} first={6} noun="zones">
        {([zone, nodes]) => (
          <div key={zone} class="zone">
            <h3>{zone || 'No zone'}</h3>
            <Limited as="div" class="nodes" items={nodes} first={zones.length > 1 ? 4 : 12} noun="nodes">
              {node}
            </Limited>
          </div>
        )}
      </Limited>
      {podsOn.has('') && (
        <div class="zone unscheduled">
          <h3>Waiting for a node</h3>
          {pods('')}
        </div>
      )}
      {overview.pods.length === 0 ? (
        <p class="notice">There are no pods here. “Let pods turn ready” has the workloads make theirs.</p>
      ) : (
        <p class="legend muted">
          <span>✓ available</span> <span>… starting</span> <span>✕ unavailable</span>
        </p>
      )}
    </>
  );
}
