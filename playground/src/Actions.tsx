import type { ActionType, NodeVerdicts, Overview, WorkloadView } from 'podballast';
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Fit } from './Fit.js';
import { stateOf } from './Picture.js';
import type { Selection } from './selection.js';
import type { Commands } from './state.js';
import { nameOf, type Subject } from './walk.js';
import { counted, podId, workloadId } from './wording.js';

/** The most that `spec.replicas` can hold. */
const MOST_REPLICAS = 2 ** 31 - 1;

function Scale({
  workload: { namespace, reference, replicas },
  commands,
}: {
  workload: WorkloadView;
  commands: Commands;
}): JSX.Element {
  const field = useRef<HTMLInputElement>(null);
  const submit = (event: Event): void => {
    event.preventDefault();
    commands.act([{ type: 'scale', namespace, workload: reference, replicas: field.current?.valueAsNumber }]);
  };
  return (
    <form class="row" onSubmit={submit}>
      <label>
        Replicas{' '}
        <input
          key={replicas}
          ref={field}
          type="number"
          min={0}
          max={MOST_REPLICAS}
          required
          defaultValue={replicas ?? 0}
        />
      </label>
      <button class="primary">Scale</button>
    </form>
  );
}

interface Props {
  overview: Overview;
  selection?: Selection;
  /** What the nodes say to the chosen pod, if it is pending. */
  verdicts?: NodeVerdicts | string;
  commands: Commands;
  onSelect(selection: Selection): void;
  onClose(): void;
}

/** What can be done to the chosen pod, node or workload. */
export function Actions({ overview, selection, verdicts, commands, onSelect, onClose }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (selection?.kind === 'nodes' && selection.isAdding) return;
    box.current?.querySelector<HTMLElement>('input, button')?.focus({ preventScroll: true });
    box.current?.parentElement?.scrollTo(0, 0);
  }, [selection]);
  // The plan takes this card's place.
  const plan = (subject: Subject) => (): void => {
    commands.plan(subject);
    onClose();
  };

  const panel = (kind: string, name: string, detail: string, controls: ComponentChildren): JSX.Element => (
    <div
      class="card actions"
      role="group"
      aria-label={`${kind} ${name}`}
      ref={box}
      onKeyDown={({ key }) => key === 'Escape' && onClose()}
    >
      <h3>
        <span class="muted">{kind}</span> {name}
      </h3>
      <p class="muted">{detail}</p>
      {verdicts && <Fit verdicts={verdicts} nodes={overview.nodes.length} />}
      <div class="row">{controls}</div>
      <button class="close" aria-label="Close" onClick={onClose}>
        ✕
      </button>
    </div>
  );
  const chosen = <T,>(kind: 'pod' | 'workload', items: T[], idOf: (item: T) => string): T | undefined =>
    selection?.kind === kind ? items.find((item) => idOf(item) === selection.id) : undefined;

  const pod = chosen('pod', overview.pods, podId);
  if (pod) {
    const act = (type: ActionType) => () => commands.act([{ type, namespace: pod.namespace, name: pod.name }]);
    return panel(
      'Pod',
      pod.name,
      `In ${pod.namespace}, ${pod.node ? `on ${pod.node}` : 'without a node'}: ${stateOf(pod).text}.`,
      [
        <button class="primary" onClick={act('evict')}>
          Evict
        </button>,
        <button onClick={act('delete')}>Delete</button>,
        <button onClick={act('update')} title="Change its image in place">
          Update
        </button>,
        <button title="Make it unready" onClick={act('fail')} disabled={pod.unavailable !== null}>
          Fail
        </button>,
      ],
    );
  }
  if (selection?.kind === 'nodes') {
    const { zone, isAdding = false } = selection;
    const present = overview.nodes.filter(({ name }) => selection.nodes.includes(name));
    const [nodes, cordoned] = [present.map(({ name }) => name), present.filter((node) => node.cordoned)];
    const names = new Set(nodes);
    const pods = counted(overview.pods.filter(({ node }) => names.has(node)).length, 'pod');
    const isOne = nodes.length === 1 && !zone;
    const detail = isOne
      ? `${pods}${cordoned.length > 0 ? ', cordoned' : ''}.`
      : `${pods} on ${counted(nodes.length, 'node')}.`;
    return panel(zone ? 'Zone' : isOne ? 'Node' : 'Nodes', nameOf({ nodes, zone }), detail, [
      <button class="primary" disabled={nodes.length === 0} onClick={plan({ nodes, zone })}>
        Drain
      </button>,
      <button disabled={nodes.length === 0} onClick={plan({ nodes, zone, lost: true })}>
        What if {zone || isOne ? 'it is' : 'they are'} lost?
      </button>,
      cordoned.length > 0 && <button onClick={() => commands.act([{ type: 'uncordon', nodes }])}>Uncordon</button>,
      <label class="check">
        <input type="checkbox" checked={isAdding} onChange={() => onSelect({ ...selection, isAdding: !isAdding })} />{' '}
        Choose more nodes
      </label>,
    ]);
  }
  const workload = chosen('workload', overview.workloads, workloadId);
  if (workload) {
    const { reference, replicas, available, revisions, namespace } = workload;
    return panel(
      reference.kind,
      reference.name,
      `In ${namespace}: ${available} available${replicas === null ? '; it cannot be scaled' : `, ${replicas} wanted`}.`,
      [
        replicas !== null && <Scale workload={workload} commands={commands} />,
        revisions && <button onClick={plan({ namespace, workload: reference })}>Play rollout</button>,
      ],
    );
  }
  return (
    <p class="card prompt muted">
      Choose a pod to evict, delete or update it, a node or a zone to drain it, or a workload to scale it.
    </p>
  );
}
