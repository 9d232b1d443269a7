import assert from 'node:assert/strict';
import { test } from 'node:test';
import { simulate } from 'podballast';
import * as k from './support/objects.js';
import { example } from './support/simulation.js';

const workload = (kind, name) => ({
  apiVersion: kind === 'CloneSet' ? 'apps.kruise.io/v1beta1' : 'apps/v1',
  kind,
  name,
});
const replicas = ({ overview }) => overview.subsets.map(({ replicas }) => replicas);

test('effects are applied: the second eviction is refused until the replacement is ready', () => {
  const act = example('real/cluster.json');
  const [first, second] = act('look').overview.pods.filter(({ name }) => name.startsWith('web'));
  const verdict = ({ name }) => act('evict', { name }).events[0].decision.reason;
  assert.deepEqual([verdict(first), verdict(second)], ['WithinBudget', 'BudgetExhausted']);
  act('ready');
  assert.equal(verdict(second), 'WithinBudget');
});

test("an update's reservation outlasts the pod's recovery, until the clock moves", () => {
  const act = example('clusters/01-one-at-a-time.yaml');
  const gauge = ({ overview }) => overview.budgets.find(({ kind }) => kind === 'PodUnavailableBudget');
  act('update', { name: 'web-5f7c-b7x2k' });
  assert.deepEqual([gauge(act('ready')).reserved, gauge(act('tick', { seconds: 10 })).allowed], [1, 1]);
});

test('scaling fills subsets in order, and empties them in reverse', () => {
  const act = example('clusters/04-on-demand-then-spot.yaml');
  assert.deepEqual(replicas(act('scale', { workload: workload('Deployment', 'worker'), replicas: 6 })), [3, 3]);
  act('ready');
  assert.deepEqual(replicas(act('scale', { workload: workload('Deployment', 'worker'), replicas: 4 })), [3, 1]);
});

test('an adaptive spread moves stuck pods on, and tries the subset again later', () => {
  const act = example('clusters/10-adaptive-spread.yaml');
  assert.deepEqual(replicas(act('scale', { workload: workload('Deployment', 'batch'), replicas: 4 })), [2, 2]);
  assert.equal(act('tick', { seconds: 30 }).overview.subsets[0].unschedulable, true);
  assert.deepEqual(replicas(act('ready')), [0, 4]);
  assert.equal(act('tick', { seconds: 300 }).overview.subsets[0].unschedulable, false);
});

test('a drain cordons the node and moves what it may', () => {
  const act = example('clusters/02-blocked-drain.yaml');
  const left = ({ overview }) => overview.pods.filter(({ node }) => node === 'node-2').length;
  assert.equal(left(act('drain', { name: 'node-2' })), 2);
  act('start');
  assert.equal(left(act('drain', { name: 'node-2' })), 1);
  assert.ok(act('uncordon', { name: 'node-2' }).overview.nodes.every(({ cordoned }) => !cordoned));
});

test('a rollout stops at its partition', () => {
  const act = example('clusters/09-canary.yaml');
  for (let pass = 0; pass < 12; pass++) {
    act('rollout', { workload: workload('CloneSet', 'game') });
    act('start');
  }
  assert.deepEqual(
    act('look')
      .overview.pods.map(({ outdated }) => outdated)
      .sort(),
    [false, false, true, true, true, true],
  );
});

test('an action on something that is not there says so', () => {
  assert.throws(() => example('clusters/02-blocked-drain.yaml')('evict', { name: 'nobody' }), {
    name: 'InputError',
    path: 'action.name',
  });
});

/** Where the replacement of `web-0` goes once its node, `node-0`, is drained. */
function nodeAfterDrain(owner, slots) {
  const { context } = simulate({
    action: { type: 'drain', name: 'node-0' },
    context: k.context({ owners: [owner], pods: k.podsOf(owner), ...slots }),
  });
  return context.pods[0].spec.nodeName;
}

test('a replacement goes only where there is room for it', () => {
  const owner = k.workload('ReplicaSet', 'web', 1);
  owner.spec.template.spec.containers[0].resources = { limits: { cpu: '2' } };
  const nodes = (...cpus) =>
    cpus.map((cpu, i) => ({ ...k.node(`node-${i}`), status: { allocatable: { cpu, pods: 9 } } }));
  assert.equal(nodeAfterDrain(owner, { nodes: nodes(2, 1, 2) }), 'node-2');
  assert.equal(nodeAfterDrain(owner, { nodes: nodes(2, 1, 1) }), undefined);
});

test("a StatefulSet's pod follows its volume", () => {
  const owner = k.workload('StatefulSet', 'web', 1, {
    spec: { volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
  });
  const nodes = ['a', 'b', 'a'].map((zone, i) => k.node(`node-${i}`, {}, { 'topology.kubernetes.io/zone': zone }));
  const claims = [{ metadata: { namespace: 'shop', name: 'data-web-0' }, spec: { volumeName: 'disk' } }];
  const volumes = [{ metadata: { name: 'disk', labels: { 'topology.kubernetes.io/zone': 'a' } } }];
  assert.equal(nodeAfterDrain(owner, { nodes, claims, volumes }), 'node-2');
  assert.equal(nodeAfterDrain(owner, { nodes, claims: [] }), 'node-1');
});
