// Inputs of any size, made from the real objects in examples/real.
import { readFileSync } from 'node:fs';

/* eslint-disable @typescript-eslint/no-explicit-any -- these are whole Kubernetes objects, changed here and there */
export type Json = any;

const read = (file: string): Json =>
  JSON.parse(readFileSync(new URL(`../examples/real/${file}`, import.meta.url), 'utf8'));
const items: Json[] = read('cluster.json').items;

export const review = (name: string): Json => read(`reviews/${name}.json`);
export const find = (kind: string, prefix: string): Json =>
  structuredClone(items.find((item) => item.kind === kind && item.metadata.name.startsWith(prefix)));
export const now: string = find('Pod', 'web').metadata.creationTimestamp;

export const SIZES = [10, 1000, 10_000];

/** Copies of a real pod, in no order, that differ in all that replicas differ in. The first keeps its name. */
export function copies(model: Json, count: number): Json[] {
  const text = JSON.stringify(model);
  return Array.from({ length: count }, (_, index) => {
    const shuffled = (index * 7919) % count;
    const time = new Date(Date.parse(now) - shuffled * 1000).toISOString().replace('.000', '');
    const own = text
      .replaceAll(/\d{4}-\d\d-\d\dT[\d:]+Z/g, time)
      .replaceAll(/kube-api-access-\w+/g, `kube-api-access-${index}`);
    const pod = JSON.parse(own);
    if (index > 0) Object.assign(pod.metadata, { name: `${model.metadata.generateName}${shuffled}`, uid: `${index}` });
    pod.spec.nodeName = `node-${index % 97}`;
    for (const status of pod.status.containerStatuses ?? [])
      status.containerID = `containerd://${`${index}`.padStart(64, 'f')}`;
    return pod;
  });
}

/** The context of a Deployment with that many pods. */
export function web(count: number): Json {
  const owners = [find('Deployment', 'web'), find('ReplicaSet', 'web')];
  for (const owner of owners) owner.spec.replicas = count;
  return { now, owners, pods: copies(review('delete').request.oldObject, count), budgets: [], spreads: [], nodes: [] };
}

export const ZONE = 'topology.kubernetes.io/zone';

/** A node with 16 CPUs, in one of three zones. */
export function node(index: number): Json {
  const [name, capacity] = [`worker-${index}`, { cpu: '16', memory: '64Gi', pods: '110' }];
  const labels = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', [ZONE]: `zone-${'abc'[index % 3]}` };
  const status = { ...find('Node', 'node-0').status, capacity, allocatable: capacity };
  return { apiVersion: 'v1', kind: 'Node', metadata: { name, labels }, spec: {}, status };
}

/** What ties the pods of the nth workload to nodes. One in six keeps its pods apart, and one in six spreads them. */
export function constraints(workload: number, app: string): Json {
  const labelSelector = { matchLabels: { app } };
  const apart = { labelSelector, topologyKey: 'kubernetes.io/hostname' };
  const even = { labelSelector, topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' };
  return {
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    affinity:
      workload % 6 === 0 ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } } : undefined,
    topologySpreadConstraints: workload % 6 === 3 ? [even] : undefined,
  };
}
