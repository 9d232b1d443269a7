import type { ActionType, Overview, WorkloadView } from 'podballast';
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { podId, stateOf, workloadId, type Selection } from './Picture.js';
import type { Commands } from './state.js';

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
        Replicas <input key={replicas} ref={field} type="number" min={0} required defaultValue={replicas ?? 0} />
      </label>
      <button class="primary">Scale</button>
    </form>
  );
}

interface Props {
  overview: Overview;
  selection?: Selection;
  commands: Commands;
  onClose(): void;
}

/** What can be done to the chosen pod, node or workload. */
export function Actions({ overview, selection, commands, onClose }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  useEffect(
    () => box.current?.querySelector<HTMLElement>('input, button')?.focus({ preventScroll: true }),
    [selection],
  );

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
      <div class="row">{controls}</div>
      <button class="close" aria-label="Close" onClick={onClose}>
        ✕
      </button>
    </div>
  );
  const chosen = <T,>(kind: Selection['kind'], items: T[], idOf: (item: T) => string): T | undefined =>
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
  const node = chosen('node', overview.nodes, ({ name }) => name);
  if (node) {
    const count = overview.pods.filter((pod) => pod.node === node.name).length;
    return panel('Node', node.name, `${count} pod${count === 1 ? '' : 's'}${node.cordoned ? ', cordoned' : ''}.`, [
      <button class="primary" onClick={() => commands.drain(node.name)}>
        Drain
      </button>,
      node.cordoned && <button onClick={() => commands.act([{ type: 'uncordon', name: node.name }])}>Uncordon</button>,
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
        revisions && <button onClick={() => commands.roll(workload)}>Play rollout</button>,
      ],
    );
  }
  return (
    <p class="card prompt muted">
      Choose a pod to evict, delete or update it, a node to drain it, or a workload to scale it.
    </p>
  );
}
