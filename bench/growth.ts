// What ten times the input costs, in the shapes that make the rules work hardest. Needs GNU time.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { range } from '../tests/support/objects.js';
import { heading, isWanted, row, usage } from './measure.js';
import { find, node, now, ZONE, type Json } from './objects.js';

const SIZES = [2000, 20_000];

const nodes = (count: number): Json[] =>
  range(count).map((index) => {
    const one = node(index);
    one.metadata.labels.rack = `rack-${index >> 1}`;
    return one;
  });
const names = (count: number): string[] => range(count).map((index) => `worker-${index}`);
const named = (kind: string, name: string, spec: Json, options: Record<string, string> = {}): Json => {
  const annotations = Object.fromEntries(Object.entries(options).map(([key, to]) => [`podballast.dev/${key}`, to]));
  return { apiVersion: find(kind, 'web').apiVersion, kind, metadata: { namespace: 'shop', name, annotations }, spec };
};
const targetRef = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web' };

/** A ReplicaSet and its pods, which are small, so that reading them does not hide the rules' own growth. */
function workload(name: string, replicas: number, nodeOf: (index: number) => number): Json {
  const [labels, containers] = [{ app: name, [name]: 'true' }, [{ name: 'app', image: 'app:1' }]];
  const template = { metadata: { labels }, spec: { containers } };
  const owner = named('ReplicaSet', name, { replicas, selector: { matchLabels: { app: name } }, template });
  const ownerReferences = [{ ...targetRef, name, controller: true }];
  const pods = range(replicas).map((index) => ({
    metadata: { namespace: 'shop', name: `${name}-${index}`, labels, ownerReferences },
    spec: { nodeName: `worker-${nodeOf(index)}`, containers },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  }));
  return { owners: [owner], pods };
}

const context = (slots: Json): Json => ({
  ...Object.fromEntries('budgets spreads claims volumes namespaces autoscalers'.split(' ').map((slot) => [slot, []])),
  now,
  ...slots,
});

/** A subset for every 20 pods, none of which is placed yet. */
function racks(count: number, options: Record<string, string>): Json {
  const subsets = range(count / 20).map((index) => ({
    name: `rack-${index}`,
    maxReplicas: 25,
    requiredNodeSelector: { matchExpressions: [{ key: 'rack', operator: 'In', values: [`rack-${index}`] }] },
  }));
  const spreads = [named('WorkloadSpread', 'web', { targetRef, subsets }, options)];
  return context({ ...workload('web', count, (index) => index % (count / 10)), nodes: nodes(count / 10), spreads });
}

function oneBudget(count: number, perNode: number, options: Record<string, string> = {}): Json {
  const budgets = [named('PodUnavailableBudget', 'web', { targetRef, maxUnavailable: 1 }, options)];
  const size = count / perNode;
  return context({ ...workload('web', count, (index) => index % size), nodes: nodes(size), budgets });
}

/** A workload and a budget for every 5 pods. */
function manyBudgets(count: number): Json {
  const all = range(count / 5).map((at) => workload(`web-${at}`, 5, (index) => (at * 5 + index) % (count / 10)));
  const budgets = range(count / 5).map((at) => {
    const selector = { matchExpressions: [{ key: `web-${at}`, operator: 'Exists' }] };
    return named('PodUnavailableBudget', `web-${at}`, { selector, maxUnavailable: 1 });
  });
  const [owners, pods] = [all.flatMap((one) => one.owners), all.flatMap((one) => one.pods)];
  return context({ owners, pods, budgets, nodes: nodes(count / 10) });
}

/** No node has room for one more pod. */
function full({ nodes, ...others }: Json): Json {
  const status = (node: Json): Json => ({ ...node.status, allocatable: { ...node.status.allocatable, pods: '10' } });
  return { ...others, nodes: nodes.map((node: Json) => ({ ...node, status: status(node) })) };
}

const drainFirst = { type: 'drain', name: 'worker-0' };
const SHAPES: [title: string, operation: string, build: (count: number) => Json][] = [
  ['A subset for every 20 pods', 'reconcile', (count) => ({ context: racks(count, {}) })],
  ['The same with `fill: Even`', 'reconcile', (count) => ({ context: racks(count, { fill: 'Even' }) })],
  ['A subset for every 20 pods, one node', 'simulate', (count) => ({ action: drainFirst, context: racks(count, {}) })],
  [
    'A subset for every 20 pods, a third of the nodes',
    'drain',
    (n) => ({ nodes: names(n / 30), context: racks(n, {}) }),
  ],
  ['A budget of one, a third of the nodes', 'drain', (n) => ({ nodes: names(n / 30), context: oneBudget(n, 10) })],
  [
    'The same, one zone at a time',
    'drain',
    (count) => ({ nodes: names(count / 30), context: oneBudget(count, 10, { 'one-at-a-time': ZONE }) }),
  ],
  ['One pod on each node, all nodes', 'drain', (count) => ({ context: oneBudget(count, 1) })],
  ...['reconcile', 'lint', 'drain'].map((operation): (typeof SHAPES)[number] => [
    'An `Exists` budget for every 5 pods',
    operation,
    (count) => ({ context: manyBudgets(count) }),
  ]),
  ['The same, on full nodes', 'drain', (count) => ({ context: full(manyBudgets(count)) })],
];

export function benchGrowth(): void {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  heading(['Shape', 'Operation', '2,000 pods, s', '20,000 pods, s', 'Time grows', 'Memory grows'], 2);
  try {
    for (const [title, operation, build] of SHAPES.filter(([title, operation]) => isWanted(title, operation))) {
      const [small, large] = SIZES.map((count) => {
        writeFileSync(`${folder}/input.json`, JSON.stringify(build(count)));
        // GNU time counts hundredths of a second, so the small input is run several times.
        const repeats = Math.max(...SIZES) / count;
        const command = `dist/podballast call ${operation} < "$0"`;
        const used = usage(['sh', '-ec', Array(repeats).fill(command).join(';'), `${folder}/input.json`]);
        return { ...used, seconds: used.seconds / repeats };
      });
      if (!small || !large) continue;
      const growth = [large.seconds / small.seconds, large.megabytes / small.megabytes].map((by) => by.toFixed(1));
      row([title, `\`${operation}\``, small.seconds.toFixed(3), large.seconds.toFixed(2), ...growth]);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
