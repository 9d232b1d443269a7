// What is chosen in the picture, and what the search leaves of it.
import type { Overview } from 'podballast';
import type { NodesSubject } from './walk.js';
import { podId, workloadId } from './wording.js';

export type Selection =
  | { kind: 'pod' | 'workload'; id: string }
  /** While `isAdding`, a click on a node adds it or takes it out. */
  | ({ kind: 'nodes'; isAdding?: boolean } & NodesSubject);

export function withNodes(selection: Selection | undefined, nodes: string[], zone?: string): Selection {
  if (selection?.kind !== 'nodes' || !selection.isAdding) return { kind: 'nodes', nodes, zone };
  const others = selection.nodes.filter((name) => !nodes.includes(name));
  const wereChosen = others.length + nodes.length === selection.nodes.length;
  return { kind: 'nodes', isAdding: true, nodes: wereChosen ? others : [...others, ...nodes].sort() };
}

export interface Filter {
  text: string;
  /** Empty for all of them. */
  namespace: string;
}

export function namespacesOf({ pods, workloads, budgets }: Overview): string[] {
  return [...new Set([...pods, ...workloads, ...budgets].map(({ namespace }) => namespace))].sort();
}

/** The parts that the filter lets through. A node that is named shows all of its pods. */
export function filtered(overview: Overview, filter: Filter) {
  const text = filter.text.trim().toLowerCase();
  const has = (...names: string[]): boolean => names.some((name) => name.toLowerCase().includes(text));
  const matches = (namespace: string, ...names: string[]): boolean =>
    (!filter.namespace || namespace === filter.namespace) && has(...names);
  const named = new Set(overview.nodes.filter(({ name, zone }) => has(name, zone)).map(({ name }) => name));
  // There may be very many pods, and their names have no capitals.
  const pods = overview.pods.filter(
    (pod) =>
      (!filter.namespace || pod.namespace === filter.namespace) && (named.has(pod.node) || podId(pod).includes(text)),
  );
  const hosts = new Set(pods.map(({ node }) => node));
  return {
    pods,
    nodes: overview.nodes.filter(({ name }) => hosts.has(name) || (named.has(name) && !filter.namespace)),
    workloads: overview.workloads.filter((workload) => matches(workload.namespace, workloadId(workload))),
    budgets: overview.budgets.filter((budget) => matches(budget.namespace, podId(budget), budget.kind)),
    subsets: overview.subsets.filter(({ namespace, spread, name }) =>
      matches(namespace, `${namespace}/${spread}`, name),
    ),
  };
}

export type Shown = ReturnType<typeof filtered>;
