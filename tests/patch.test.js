// Our strategic merge patch against kubectl's, on generated pods and patches.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { mismatch, patched } from './support/cases.js';
import { answer, needing } from './support/module.js';
import * as k from './support/objects.js';
import { seeded, seeds } from './support/random.js';

function generate(random) {
  const { pick, chance, some, int } = random;
  const maybe = (p, make) => (chance(p) ? make() : undefined);
  const word = () => pick(['a', 'b', 'c']);
  const names = ['p', 'q', 'r', 's', 't'];

  /** A field as the pod has it, and what the patch says about it. */
  const strings = () => {
    const entries = (value) => Object.fromEntries(some(names).map((key) => [key, value()]));
    return [
      entries(word),
      chance(0.15)
        ? { $patch: pick(['replace', 'delete']), ...entries(word) }
        : entries(() => (chance(0.3) ? null : word())),
    ];
  };
  const keyed = (field, key, keys, item) => {
    const pairs = new Map(keys.map((id) => [id, item().map((part) => ({ [key]: id, ...part }))]));
    const [have, named] = [some(keys), some(keys)];
    const doomed = named.filter(() => chance(0.2));
    const changes = named.map((id) =>
      doomed.includes(id) ? { [key]: id, $patch: 'delete' } : pairs.get(id)[have.includes(id) ? 1 : 0],
    );
    const kept = named.filter((id) => !doomed.includes(id));
    for (const id of have.filter((id) => !named.includes(id) && chance(0.6))) kept.splice(int(0, kept.length), 0, id);
    const order = maybe(0.3, () => kept.map((id) => ({ [key]: id })));
    const extra = order ? undefined : pick([...Array(20), { $patch: 'replace' }, { $patch: 'replace' }, {}]);
    const list = extra?.$patch
      ? [...named.map((id) => pairs.get(id)[0]), extra]
      : [...changes, ...(extra && have.length ? [extra] : [])];
    const patch = chance(0.05)
      ? { [field]: null }
      : {
          [field]: maybe(0.7, () => list),
          [`$setElementOrder/${field}`]: order?.length && have.length ? order : undefined,
        };
    return [{ [field]: have.length ? have.map((id) => pairs.get(id)[0]) : undefined }, patch];
  };
  const join = (...pairs) => [0, 1].map((side) => Object.assign({}, ...pairs.map((pair) => pair[side])));
  const field = (name, [have, change]) => [{ [name]: have }, { [name]: maybe(0.5, () => change) }];
  const scalar = (name) => field(name, [word(), word()]);
  const container = () =>
    join(
      scalar('image'),
      field('args', [some(names), some(names)]),
      field('resources', [
        { limits: { cpu: '1' } },
        pick([{ limits: { memory: '1Gi' } }, { $patch: 'replace', requests: { cpu: '2' } }, { limits: null }]),
      ]),
      keyed('env', 'name', names, () => scalar('value')),
      keyed('ports', 'containerPort', [80, 81, 82], () => scalar('name')),
      keyed('volumeMounts', 'mountPath', names, () => scalar('name')),
    );
  const volume = () => [
    { emptyDir: { medium: 'Memory' } },
    pick([
      { $retainKeys: ['name', 'hostPath'], hostPath: { path: '/a' } },
      { emptyDir: { sizeLimit: '1Gi' } },
      { emptyDir: null, secret: { secretName: 'a' } },
    ]),
  ];
  const spec = join(
    keyed('containers', 'name', names.slice(0, 3), container),
    keyed('initContainers', 'name', names.slice(0, 2), container),
    keyed('volumes', 'name', names, volume),
    keyed('hostAliases', 'ip', names, () => field('hostnames', [some(names), some(names)])),
    keyed('topologySpreadConstraints', 'topologyKey', names, () => field('maxSkew', [1, 2])),
    field('nodeSelector', strings()),
    field('tolerations', [[{ key: word() }], [{ key: word(), operator: 'Exists' }]]),
  );
  const finalizers = pick([
    { finalizers: some(names) },
    { '$deleteFromPrimitiveList/finalizers': some(names) },
    { '$setElementOrder/finalizers': random.shuffled(names) },
  ]);
  const metadata = join(field('labels', strings()), [{ finalizers: [...some(names), 'z'] }, finalizers]);
  return [0, 1].map((side) => JSON.parse(JSON.stringify({ metadata: metadata[side], spec: spec[side] })));
}

function kubectl(pod, patch) {
  return new Promise((resolve, reject) => {
    const args = ['patch', '--local', '-f', '-', '-o', 'json', '--patch', JSON.stringify(patch)];
    const child = execFile('kubectl', args, { env: { ...process.env, KUBECONFIG: '/dev/null' } }, (error, stdout) => {
      if (typeof error?.code === 'string') reject(error);
      else resolve(error ? undefined : JSON.parse(stdout));
    });
    child.stdin.end(JSON.stringify(pod));
  });
}

test('a subset patch gives what kubectl patch gives, and fails where that fails', needing('kubectl'), async () => {
  const set = k.workload('ReplicaSet', 'web', 1);
  const outcomes = { merged: 0, refused: 0 };
  const compare = async (seed) => {
    const [{ metadata, spec }, patch] = generate(seeded(seed));
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'web-a', namespace: 'shop', ...k.ownedBy(set), ...metadata },
      spec,
    };
    const context = { spreads: [k.spread('zones', { targetRef: k.refTo(set), subsets: [{ name: 'a', patch }] })] };
    const [theirs, { ok, error }] = [await kubectl(pod, patch), answer('admit', { request: k.creation(pod), context })];
    outcomes[theirs ? 'merged' : 'refused']++;
    if (!theirs)
      return assert.match(error?.path ?? '', /subsets\[0\]\.patch/, `seed ${seed}: kubectl refuses this patch`);
    assert.ok(ok, `seed ${seed}: ${JSON.stringify(error)}`);
    const ours = patched(pod, ok.patch);
    delete ours.metadata.annotations;
    assert.equal(mismatch({ $exactly: theirs }, ours), undefined, `seed ${seed}`);
  };
  const queue = seeds(300);
  await Promise.all(
    [0, 1].map(async () => {
      while (queue.length) await compare(queue.shift());
    }),
  );
  assert.ok(outcomes.merged > 150 && outcomes.refused > 5, JSON.stringify(outcomes));
});
