import assert from 'node:assert/strict';
import { test } from 'node:test';
import { answer, ok } from './support/module.js';
import * as k from './support/objects.js';
import { seeded, seeds } from './support/random.js';

const nodes = k.range(3).map((i) => k.node(`node-${i}`));
const web = k.workload('ReplicaSet', 'web', 4);
const spreadOut = (options = () => ({})) => k.podsOf(web, 4, (i) => ({ node: `node-${i < 3 ? 0 : 1}`, ...options(i) }));
const plan = (slots, more) =>
  ok('drain', { nodes: ['node-0'], context: k.context({ nodes, owners: [web], ...slots }), ...more });
const names = (pods) => pods.map(({ name }) => name);

for (const [kind, make] of [
  ['PodUnavailableBudget', k.budget],
  ['PodDisruptionBudget', k.disruptionBudget],
]) {
  const budgets = (spec) => [make('guard', { ...k.byApp('web'), ...spec })];

  test(`under a ${kind}, each wave takes the slots that there are`, () => {
    const { outcome, waves } = plan({ pods: spreadOut(), budgets: budgets({ maxUnavailable: 2 }) });
    assert.deepEqual([outcome, waves.map(names)], ['Finishes', [['web-0', 'web-1'], ['web-2']]]);
  });

  test(`under a ${kind}, waiting is told from never`, () => {
    const waits = plan({ pods: spreadOut((i) => ({ ready: i < 3 })), budgets: budgets({ maxUnavailable: 1 }) });
    assert.deepEqual([waits.outcome, waits.blockers[0].fix], ['Waits', 'make web-3 ready, or wait for that']);
    const {
      outcome,
      blockers: [blocker],
    } = plan({ pods: spreadOut(), budgets: budgets({ minAvailable: 4 }) });
    assert.deepEqual(
      [outcome, blocker.budget, names(blocker.pods)],
      ['Never', `${kind} shop/guard`, ['web-0', 'web-1', 'web-2']],
    );
    assert.equal(blocker.fix, 'scale ReplicaSet web to 5 replicas, or lower minAvailable to 3');
  });

  test(`under a ${kind}, a bare pod is taken to win the last slot, whatever its name`, () => {
    for (const name of ['a', 'z']) {
      const pods = [...spreadOut(), k.pod(name, undefined, { labels: { app: 'web' } })];
      const { outcome, waves } = plan({ pods, budgets: budgets({ minAvailable: 4 }) }, { options: { force: true } });
      assert.deepEqual([outcome, waves.map(names)], ['Never', [[name]]]);
    }
  });

  test(`under a ${kind}, a replacement with nowhere to go ends the drain`, () => {
    const pinned = spreadOut(() => ({ spec: { nodeSelector: { disk: 'ssd' } } }));
    const { blockers, waves } = plan({ pods: pinned, budgets: budgets({ maxUnavailable: 1 }) });
    assert.deepEqual([blockers[0].reason, waves.length], ['NoReplacement', 1]);
  });
}

test('DaemonSet, mirror, unmanaged and emptyDir pods are treated as kubectl does', () => {
  const logs = k.workload('DaemonSet', 'logs');
  const pods = [
    k.pod('bare'),
    k.pod('done', undefined, { phase: 'Succeeded' }),
    k.pod('logs-0', logs),
    k.pod('mirror', undefined, { meta: { annotations: { 'kubernetes.io/config.mirror': 'x' } } }),
    k.pod('scratch', web, { spec: { volumes: [{ name: 'tmp', emptyDir: {} }] } }),
  ];
  const using = (options) => plan({ pods, owners: [web, logs] }, { options });
  const forced = using({ force: true });
  assert.deepEqual(
    [forced.outcome, names(forced.skipped), names(forced.waves[0])],
    ['Finishes', ['logs-0', 'mirror'], ['bare', 'done', 'scratch']],
  );
  assert.deepEqual(forced.flags, ['--delete-emptydir-data', '--force', '--ignore-daemonsets']);
  assert.deepEqual(
    using({}).blockers.map(({ fix }) => fix),
    ['pass --force'],
  );
  assert.equal(using({ ignoreDaemonsets: false, deleteEmptydirData: false }).blockers.length, 3);
});

test('an unknown node is an error, and a missing owner is a need', () => {
  const context = k.context({
    nodes,
    pods: spreadOut(),
    budgets: [k.budget('guard', { targetRef: k.refTo(web), maxUnavailable: 1 })],
  });
  assert.equal(answer('drain', { nodes: ['node-9'], context }).error.path, 'nodes[0]');
  assert.deepEqual(
    answer('drain', { nodes: ['node-0'], context }).needs.map(({ name }) => name),
    ['web'],
  );
});

test('the first wave is what admit allows one by one, and a batch needs no more waves than its slowest node', () => {
  for (const seed of seeds(150)) {
    const { int, pick, chance } = seeded(seed);
    const all = k.range(8).map((i) => k.node(`node-${i}`));
    const owners = k.range(int(1, 4)).map((i) => k.workload('ReplicaSet', `app${i}`, int(2, 9)));
    const pods = owners.flatMap((owner) =>
      k.podsOf(owner, undefined, () => ({ node: pick(all).metadata.name, ready: !chance(0.05) })),
    );
    const budgets = owners.map((owner) =>
      k.budget(owner.metadata.name, { targetRef: k.refTo(owner), maxUnavailable: pick([1, 2, '30%']) }),
    );
    const context = k.context({ nodes: all, owners, pods, budgets });
    const waves = (nodes) => ok('drain', { nodes, context }).waves;

    const { batches, blockers } = ok('drain', { context, options: { batchSize: 4 } });
    const blocked = new Set(blockers.flatMap(({ pods }) => pods.map(({ node }) => node)));
    assert.deepEqual(
      [...batches.flat(), ...blocked].sort(),
      all.map(({ metadata }) => metadata.name),
      `seed ${seed}`,
    );
    for (const batch of batches)
      assert.ok(waves(batch).length <= Math.max(...batch.map((node) => waves([node]).length)), `seed ${seed}`);

    const predicted = names(waves(['node-0'])[0] ?? []);
    const admitted = pods.filter((pod) => {
      if (pod.spec.nodeName !== 'node-0') return false;
      const { allowed, effects } = ok('admit', { request: k.eviction(pod), context });
      for (const { target, status } of effects)
        budgets.find(({ metadata }) => metadata.name === target.name).status = status;
      return allowed;
    });
    assert.deepEqual(
      predicted,
      admitted.map(({ metadata }) => metadata.name),
      `seed ${seed}`,
    );
  }
});
