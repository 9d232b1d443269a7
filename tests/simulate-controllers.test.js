// What the controllers of a simulation do: after an edit, after a pod has gone, and during a surge.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { drain } from 'podballast';
import * as k from './support/objects.js';
import { example, simulation } from './support/simulation.js';

const nodes = [k.node('node-0'), k.node('node-1')];
const on = (slots) => simulation(k.context({ nodes, revisions: [], claims: [], ...slots }));
const available = ({ overview }) => overview.workloads.map(({ available }) => available);
const placed = ({ overview }) => overview.pods.map(({ node, unavailable }) => `${node} ${unavailable ?? 'up'}`).sort();
const web = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };

test("pods follow a Deployment's and a StatefulSet's edited replicas, and scale on from there", () => {
  const act = example('clusters/01-one-at-a-time.yaml', (text) =>
    text.replace('replicas: 8', 'replicas: 12').replace('replicas: 3', 'replicas: 5'),
  );
  assert.deepEqual(available(act('apply')), [5, 12]);
  assert.deepEqual(available(act('scale', { workload: web, replicas: 4 })), [5, 4]);
});

test('a real dump stays as it is, but for what was edited', () => {
  const act = example('real/cluster.json');
  const [before, after] = [act('look'), act('apply')];
  assert.deepEqual([after.events, after.context], [[], before.context]);
});

test('pods that a workload reports and the input lacks are not made up', () => {
  const set = k.workload('ReplicaSet', 'web', 3, { status: { replicas: 3 } });
  const act = on({ owners: [set], pods: k.podsOf(set, 1) });
  assert.deepEqual([placed(act('apply')), placed(act('wait'))], [['node-0 up'], ['node-0 up']]);
  act('evict', { name: 'web-0' });
  assert.equal(act('wait').overview.pods.length, 1);
});

test('a Deployment whose ReplicaSet the input lacks gets no second set of pods', () => {
  const deployment = k.workload('Deployment', 'web', 2);
  const act = on({ owners: [deployment], pods: k.podsOf(k.workload('ReplicaSet', 'web-a', 2, { owner: deployment })) });
  assert.equal(act('apply').overview.pods.length, 2);
  assert.equal(act('evict', { name: 'web-a-0' }).overview.pods.length, 2);
  assert.throws(() => act('scale', { workload: web, replicas: 3 }), /ReplicaSet is not in the input/);
});

test('an autoscaler gives its minimum, and a fix raises that', () => {
  const act = example('clusters/11-from-git.yaml');
  const { context, overview } = act('apply');
  assert.deepEqual(available({ overview }), [2]);
  const edit = drain({ nodes: ['unknown'], context }).blockers[0].edits.at(-2);
  assert.deepEqual(edit.patches[0].patch, { spec: { minReplicas: 3 } });
  act('patch', edit.patches[0]);
  assert.deepEqual(available(act('wait')), [3]);
  act('drain', { name: 'unknown' });
  assert.deepEqual(placed(act('wait')), ['unknown up', 'unknown up', 'unknown-2 up']);
});

test("a CloneSet's edited image is a new revision, and its old one a way back", () => {
  const outdated = (image) => {
    const { overview } = example('clusters/05-stuck-rollout.yaml', (text) => text.replace('game:2', image))('apply');
    return overview.pods.filter(({ outdated }) => outdated).length;
  };
  assert.deepEqual(['game:2', 'game:3', 'game:1'].map(outdated), [4, 5, 1]);
});

test("a DaemonSet's pod comes back on its node, even a cordoned one, and is copied to a spare", () => {
  const set = k.workload('DaemonSet', 'logs');
  const act = on({ owners: [set], pods: k.podsOf(set, 1) });
  act('drain', { name: 'node-0' });
  assert.deepEqual(placed(act('evict', { name: 'logs-0' })), ['node-0 not running']);
  act('addNodes', { nodes: ['node-0'] });
  assert.deepEqual(placed(act('wait')), ['node-0 up', 'node-0-spare-1 up']);
  assert.deepEqual(placed(act('lose', { nodes: ['node-0'] })), ['node-0-spare-1 up']);
});

test("a Job's pod is replaced while it has retries, and an operator's as it was", () => {
  const after = (owner) => on({ owners: [owner], pods: k.podsOf(owner, 1) })('evict', { name: 'it-0' });
  assert.equal(after(k.workload('Job', 'it')).overview.pods.length, 1);
  assert.match(after(k.workload('Job', 'it', undefined, { spec: { backoffLimit: 0 } })).events[1].message, /no retry/);
  assert.equal(after(k.workload('Rollout', 'it', 1, { spec: { template: undefined } })).overview.pods.length, 1);
});

test('the replacement of a pod that cannot start does not start either', () => {
  const set = k.workload('ReplicaSet', 'web', 1);
  const pod = k.pod('web-0', set, { ready: false });
  pod.status.containerStatuses = [{ name: 'app', state: { waiting: { reason: 'CrashLoopBackOff' } } }];
  const act = on({ owners: [set], pods: [pod] });
  act('evict', { name: 'web-0' });
  assert.deepEqual([available(act('wait')), available(act('ready'))], [[0], [1]]);
});

test('a node says how full it is, and which rule a pending pod fails there', () => {
  const act = example('clusters/18-no-room.yaml');
  assert.deepEqual(act('look').overview.nodes[0].requested, { cpu: 90, memory: 50, pods: 1 });
  act('drain', { name: 'node-1' });
  assert.deepEqual(act('explain', { name: 'search-0' }).nodes.refused, {
    'node-1': 'NodeUnschedulable',
    'node-2': 'NodeResourcesFit',
    'node-3': 'TaintToleration',
  });
});

test('a surge starts the replacement, and evicts the pod once that is ready', () => {
  const act = example('clusters/20-surge.yaml');
  const asked = act('drain', { name: 'node-2' });
  assert.equal(asked.events[1].decision.reason, 'WaitingForReplacement');
  assert.deepEqual(placed(asked), ['node-1 not running', 'node-2 up']);
  assert.deepEqual(placed(act('ready')), ['node-1 up']);
});

test('a surge whose replacement finds no node is given up at its deadline', () => {
  const act = example('clusters/20-surge.yaml');
  assert.deepEqual(placed(act('drainNodes', { nodes: ['node-1', 'node-2', 'node-3'] })), [' not running', 'node-2 up']);
  const end = act('wait');
  assert.deepEqual([placed(end), end.overview.pods[0].surging], [['node-2 up'], false]);
});
