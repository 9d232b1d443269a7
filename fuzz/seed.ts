// usage: seed.ts TARGET FOLDER    Writes a fuzz target's first inputs, from the cases and the examples.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import type { Json } from '../bench/objects.js';
import { cases } from '../tests/support/cases.js';
import * as k from '../tests/support/objects.js';

const examples = new URL('../examples/clusters/', import.meta.url);
const files = readdirSync(examples).map((name) => readFileSync(new URL(name, examples), 'utf8'));
const objectsOf = (text: string): Json[] =>
  parseAllDocuments(text, { merge: true }).flatMap((document) => document.toJS().items ?? [document.toJS()]);

/** No recorded case drains, lints or simulates, so the examples stand in. */
function callsOn(objects: Json[]): string[] {
  const slots: Record<string, string> = { Pod: 'pods', Node: 'nodes', WorkloadSpread: 'spreads' };
  const context: Json = k.context();
  for (const one of objects) context[slots[one.kind] ?? (/Budget$/.test(one.kind) ? 'budgets' : 'owners')].push(one);
  const [pod, workload] = [context.pods[0], context.owners[0]];
  const actions = ['evict', 'update', 'scale', 'ready'].map((type) => ({
    action: { type, namespace: 'shop', name: pod?.metadata.name, workload: workload && k.refTo(workload), replicas: 5 },
  }));
  return [
    ...['drain', 'lint', 'reconcile'].map((operation) => `${operation}\n${JSON.stringify({ context })}`),
    ...actions.map((action) => `simulate\n${JSON.stringify({ ...action, context })}`),
  ];
}

const patchesOf = ({ input }: Json): string[] =>
  [input?.context?.spreads?.[0]?.spec?.subsets]
    .flat()
    .filter((subset: Json) => subset?.patch && input.request?.object)
    .map(({ patch }: Json) => JSON.stringify([input.request.object, patch]));

const seeds: Record<string, () => string[]> = {
  call: () => [
    ...cases.map(({ op, input }: Json) => `${op}\n${JSON.stringify(input)}`),
    ...files.map(objectsOf).flatMap(callsOn),
  ],
  manifests: () => files.flatMap((text) => [text, ...text.split('---\n'), JSON.stringify(objectsOf(text), null, 1)]),
  patch: () => [
    ...cases.flatMap(patchesOf),
    JSON.stringify([
      { spec: { containers: [{ name: 'a', args: ['x'] }, { name: 'b' }], volumes: [{ name: 'v', emptyDir: {} }] } },
      {
        metadata: { '$deleteFromPrimitiveList/finalizers': ['f'], labels: { $patch: 'replace' } },
        spec: {
          '$setElementOrder/containers': [{ name: 'b' }, { name: 'a' }],
          containers: [{ name: 'a', $patch: 'delete' }],
          volumes: [{ name: 'v', $retainKeys: ['name', 'secret'], secret: {} }],
        },
      },
    ]),
  ],
};

const [target = '', folder = ''] = process.argv.slice(2);
const make = seeds[target];
if (!make) throw new Error(`the targets are ${Object.keys(seeds).join(', ')}`);
mkdirSync(folder, { recursive: true });
make().forEach((text, index) => writeFileSync(`${folder}/seed-${index}`, text));
