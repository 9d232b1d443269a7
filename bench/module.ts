// The plain module and the npm package, beside JSON.parse of the same input.
import { callJson, type Operation } from 'podballast';
import { load } from '../examples/hosts/plain.js';
import { copies, find, now, review, timed, type Json } from './objects.js';

function web(count: number): Json {
  const owners = [find('Deployment', 'web'), find('ReplicaSet', 'web')];
  for (const owner of owners) owner.spec.replicas = count;
  return { now, owners, pods: copies(review('delete').request.oldObject, count), budgets: [], spreads: [] };
}

const budgeted = (count: number): Json => ({ ...web(count), budgets: [find('PodUnavailableBudget', 'web')] });
const spread = (count: number): Json => ({ ...web(count), spreads: [find('WorkloadSpread', 'web')] });
const ordering = (purpose: string) => (count: number) => ({
  for: purpose,
  cloneSet: find('CloneSet', 'game'),
  context: { now, pods: copies(find('Pod', 'game'), count) },
});

const scenarios: [string, Operation, number[], (count: number) => Json][] = [
  [
    'delete, stored status',
    'admit',
    [0],
    () => ({ request: review('delete'), context: { ...budgeted(5), pods: undefined } }),
  ],
  [
    'place, stored status',
    'admit',
    [0],
    () => ({ request: review('create'), context: { ...spread(5), pods: undefined } }),
  ],
  ['evict', 'admit', [10, 1000, 10_000], (count) => ({ request: review('evict'), context: budgeted(count) })],
  ['reconcile a budget', 'reconcile', [10, 1000, 10_000], (count) => ({ context: budgeted(count) })],
  ['place', 'admit', [10, 1000, 10_000], (count) => ({ request: review('create'), context: spread(count) })],
  ['reconcile a spread', 'reconcile', [10, 1000, 10_000], (count) => ({ context: spread(count) })],
  ['order for deletion', 'order', [10, 1000, 10_000], ordering('delete')],
  ['order for update', 'order', [10, 1000, 10_000], ordering('update')],
];

export function benchModule(): void {
  const plain = load(new URL('../dist/podballast.wasm', import.meta.url));
  console.log(
    '| Scenario | Pods | Module, ms | Of `JSON.parse` | npm text, of module | npm objects, of `JSON.stringify` + npm text |',
  );
  console.log('|---|--:|--:|--:|--:|--:|');
  for (const [name, operation, sizes, build] of scenarios) {
    for (const count of sizes) {
      const input = build(count);
      const bytes = Buffer.from(JSON.stringify(input));
      const text = bytes.toString();
      if (!plain(operation, bytes).startsWith('{"ok"')) throw new Error(`${name}: ${plain(operation, bytes)}`);
      const runs = [
        () => plain(operation, bytes),
        () => JSON.parse(text),
        () => callJson(operation, text),
        () => callJson(operation, input),
        () => JSON.stringify(input),
      ];
      const [module = NaN, parse = NaN, npm = NaN, objects = NaN, stringify = NaN] = timed(
        runs,
        Math.ceil(3e6 / bytes.length),
        count > 1000 ? 7 : 15,
      );
      const ratios = [module / parse, npm / module, objects / (stringify + npm)].map((ratio) => ratio.toFixed(2));
      console.log(`| ${[name, count || '', module.toPrecision(3), ...ratios].join(' | ')} |`);
    }
  }
}
