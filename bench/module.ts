// Every operation through the plain module, the npm package and the command line, beside JSON.parse of the same input.
import { spawnSync } from 'node:child_process';
import { callJson, type Operation } from 'podballast';
import { load } from '../examples/hosts/plain.js';
import { heading, isWanted, row, timed } from './measure.js';
import { copies, find, now, review, SIZES, web, type Json } from './objects.js';

type Scenario = [name: string, operation: Operation, build: (count: number) => Json];

const target = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
const budgeted = (count: number): Json => ({ ...web(count), budgets: [find('PodUnavailableBudget', 'web')] });
const spread = (count: number): Json => ({ ...web(count), spreads: [find('WorkloadSpread', 'web')] });
const game = (count: number): Json => {
  const cloneSet = find('CloneSet', 'game');
  cloneSet.spec.replicas = count;
  return { cloneSet, context: { now, pods: copies(find('Pod', 'game'), count), budgets: [] } };
};

function rollout(count: number): Json {
  const { cloneSet, context } = game(count);
  const currentRevision = context.pods[0].metadata.labels['controller-revision-hash'];
  const revisions = [currentRevision, 'game-next'].map((name) => {
    const template = structuredClone(cloneSet.spec.template);
    template.spec.containers[0].image = name;
    return { metadata: { namespace: 'shop', name }, data: { spec: { template } } };
  });
  return { cloneSet, currentRevision, updateRevision: 'game-next', context: { ...context, revisions, claims: [] } };
}

const stored: Scenario[] = [
  [
    'delete, stored status',
    'admit',
    () => ({ request: review('delete'), context: { ...budgeted(5), pods: undefined } }),
  ],
  ['place, stored status', 'admit', () => ({ request: review('create'), context: { ...spread(5), pods: undefined } })],
];
const evict: Scenario = ['evict', 'admit', (count) => ({ request: review('evict'), context: budgeted(count) })];
const reconcile: Scenario = ['reconcile a budget', 'reconcile', (count) => ({ context: budgeted(count) })];
const order: Scenario = ['order for deletion', 'order', (count) => ({ for: 'delete', ...game(count) })];
const sized: Scenario[] = [
  evict,
  ['place', 'admit', (count) => ({ request: review('create'), context: spread(count) })],
  reconcile,
  ['reconcile a spread', 'reconcile', (count) => ({ context: spread(count) })],
  ['scale', 'scale', (count) => ({ namespace: 'shop', of: target, context: web(count) })],
  order,
  ['order for update', 'order', (count) => ({ for: 'update', ...game(count) })],
  ['rollout', 'rollout', rollout],
  ['drain', 'drain', (count) => ({ nodes: ['node-1'], context: budgeted(count) })],
  ['lint', 'lint', (count) => ({ context: budgeted(count) })],
  ['simulate', 'simulate', (count) => ({ action: { type: 'look' }, context: budgeted(count) })],
];

/** Gives every `size` pods a Deployment and a budget of their own. The first pods keep theirs. */
const split =
  (size: number) =>
  ({ context, ...input }: Json): string => {
    const [owners, budgets] = [[...(context.owners ?? [])], [...context.budgets]];
    const renamed = (object: Json, index: number): Json =>
      JSON.parse(JSON.stringify(object).replaceAll(/(?<="|-)(web|game)\b/g, `$1${index || ''}`));
    for (let index = 1; index < context.pods.length / size; index++) {
      owners.push(...renamed(context.owners ?? [], index));
      budgets.push(...renamed(context.budgets, index));
    }
    const pods = context.pods.map((pod: Json, index: number) => renamed(pod, index % (context.pods.length / size)));
    return JSON.stringify({ ...input, context: { ...context, owners, budgets, pods } });
  };

function annotated(input: Json): string {
  for (const { metadata } of input.context.pods) {
    const applied = JSON.stringify({ name: metadata.name, rules: Array(100).fill({ match: 'héllo\n', weight: 1 }) });
    metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] = applied;
  }
  return JSON.stringify(input);
}

const shapes: Record<string, (input: Json) => string> = {
  'an owner and a budget for every 5 pods, interleaved': split(5),
  'a 4 KB annotation of its own on each pod': annotated,
  'indented by 4': (input) => JSON.stringify(input, null, 4),
  'without managed fields': (input) =>
    JSON.stringify(input, (key, value) => (key === 'managedFields' ? undefined : value)),
};

export function benchModule(): void {
  const plain = load(new URL('../dist/podballast.wasm', import.meta.url));
  function measure(operation: Operation, text: string): string[] {
    const [bytes, input] = [Buffer.from(text), JSON.parse(text)];
    if (!plain(operation, bytes).startsWith('{"ok"')) throw new Error(`${operation}: ${plain(operation, bytes)}`);
    const runs = [
      () => plain(operation, bytes),
      () => JSON.parse(text),
      () => callJson(operation, text),
      () => callJson(operation, input),
      () => JSON.stringify(input),
    ];
    const rounds = bytes.length > 2e7 ? 5 : 15;
    const times = timed(runs, Math.ceil(3e6 / bytes.length), rounds);
    const [module = NaN, parse = NaN, npm = NaN, objects = NaN, stringify = NaN] = times;
    const command = () => spawnSync('dist/podballast', ['call', operation], { input: bytes, maxBuffer: 1 << 30 });
    const [native = NaN] = timed([command], 1, 5);
    const ratios = [module / parse, npm / module, objects / (stringify + npm)];
    return [module.toPrecision(3), ...ratios.map((ratio) => ratio.toFixed(2)), native.toFixed(0)];
  }
  const columns = ['Pods', 'Module, ms', 'Of `JSON.parse`', 'npm text', 'npm objects', '`podballast call`, ms'];
  function print([name, operation, build]: Scenario, count: number, shape = ''): void {
    const [title, write = JSON.stringify] = [shape ? `${name}; ${shape}` : name, shapes[shape]];
    if (isWanted(title, count)) row([title, count || '', ...measure(operation, write(build(count)))]);
  }
  heading(['Scenario', ...columns]);
  for (const one of stored) print(one, 0);
  for (const one of sized) for (const count of SIZES) print(one, count);
  for (const shape of Object.keys(shapes)) {
    for (const one of [evict, reconcile, order]) print(one, 1000, shape);
    print(evict, 10_000, shape);
  }
}
