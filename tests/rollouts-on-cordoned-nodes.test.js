// Under a host that cannot write, which of a controller's own deletions take turns. They go through the budget policy,
// so that its field masks are tested too.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as k from './support/objects.js';
import { policy } from './support/wapc.js';

const budget = policy('budget');
const system = (name) => `system:serviceaccount:kube-system:${name}-controller`;
const nodes = k.range(6).map((i) => k.cordoned(`node-${i}`, '2026-06-01T11:00:00Z'));
const podsOf = (owner, options) => k.podsOf(owner, 6, (i) => ({ node: `node-${i}`, ...options?.(i) }));
const rolling = (maxUnavailable) => ({ spec: { updateStrategy: { rollingUpdate: { maxUnavailable } } } });
const guarding = (maxUnavailable) =>
  k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable }, k.options({ protect: 'DELETE' }));
const limit = (maxUnavailable, options) =>
  k.budget('web', { ...k.byApp('web'), maxUnavailable }, k.options({ ...options }));

/** The answers to the deletion of the last pod of `owner`, at each second of two turns. */
function answers(owner, username, objects, pods = podsOf(owner)) {
  const request = k.deletion(pods.at(-1), { userInfo: { username } });
  return k.range(17).map((second) =>
    budget.validate(request, {
      objects: [owner, ...pods, ...nodes, ...objects],
      now: k.iso(Date.parse(k.NOW) + second * 1000),
    }),
  );
}

function outcome(...args) {
  const refusals = answers(...args).filter(({ accepted }) => !accepted);
  if (refusals.length === 0) return 'passes';
  return refusals.every(({ message }) => /waits for its turn/.test(message)) ? 'takes turns' : 'refused';
}

const database = k.workload('StatefulSet', 'web', 6);

test('a controller that updates its own pods takes no turn while its pace is within the budget', () => {
  const daemons = (maxUnavailable) =>
    k.workload('DaemonSet', 'web', undefined, { ...rolling(maxUnavailable), status: { desiredNumberScheduled: 6 } });
  for (const [workload, user] of [
    [(pace) => k.workload('StatefulSet', 'web', 6, rolling(pace)), system('statefulset')],
    [(pace) => k.workload('StatefulSet', 'web', 6, rolling(pace)), 'system:kube-controller-manager'],
    [(pace) => k.workload('CloneSet', 'web', 6, rolling(pace)), 'system:serviceaccount:kruise-system:kruise-manager'],
    [daemons, system('daemon-set')],
  ]) {
    for (const rule of [guarding, limit]) {
      assert.equal(outcome(workload(2), user, [rule(2)]), 'passes', user);
      assert.equal(outcome(workload('50%'), user, [rule(2)]), 'takes turns', user);
      assert.equal(outcome(workload(1), user, [rule(0)]), 'refused', user);
    }
  }
  assert.equal(outcome(database, system('statefulset'), [guarding(1)]), 'passes');
});

test("a ReplicaSet takes no turn if all that it has too many of fit, and is told what to change if they don't", () => {
  const web = k.workload('Deployment', 'web', 6);
  const scaledTo = (replicas) => [k.workload('ReplicaSet', 'web-a', replicas, { owner: web }), system('replicaset')];
  assert.equal(outcome(...scaledTo(4), [web, guarding(2)]), 'passes');
  assert.equal(outcome(...scaledTo(3), [web, guarding(2)]), 'takes turns');
  assert.match(answers(...scaledTo(3), [web, guarding(2)]).find(({ code }) => code).message, /its own maxUnavailable/);
  assert.equal(outcome(...scaledTo(6), [web, guarding(2)]), 'takes turns', 'the lists do not show the scale-down yet');
});

test("between turns, a controller's request is kept until the next, and a drain's is refused", () => {
  const web = k.workload('Deployment', 'web', 6);
  const old = k.workload('ReplicaSet', 'web-a', 0, { owner: web });
  const [kept, refused] = [system('replicaset'), 'admin'].map((user) => answers(old, user, [web, guarding(2)]));
  const isBetweenTurns = ({ message }) => /next turn starts/.test(message);
  assert.deepEqual(
    kept.map(({ slept }) => slept > 0),
    refused.map(isBetweenTurns),
  );
  assert.deepEqual([kept.some(isBetweenTurns), refused.some(isBetweenTurns)], [false, true]);
  assert.ok(refused.every(({ slept }) => slept === 0));
});

test('a dead replica takes a slot, and is the first that its ReplicaSet removes', () => {
  const web = k.workload('Deployment', 'web', 6);
  const withDead = (replicas, ...rules) => {
    const set = k.workload('ReplicaSet', 'web-a', replicas, { owner: web });
    return outcome(
      set,
      system('replicaset'),
      [web, ...rules],
      podsOf(set, (i) => ({ ready: i > 0 })),
    );
  };
  assert.equal(withDead(4, limit(2)), 'passes');
  assert.equal(withDead(3, limit(2)), 'takes turns');
  assert.equal(withDead(4, limit(2, { 'unready-pods': 'Charge' })), 'takes turns');
  assert.equal(withDead(4, limit(1)), 'refused');
});

test('workloads that share a budget may all roll at once, so their paces add up', () => {
  const other = k.workload('StatefulSet', 'other', 6, { app: 'web' });
  const beside = [other, ...podsOf(other)];
  assert.equal(outcome(database, system('statefulset'), [...beside, guarding(1)]), 'takes turns');
  assert.equal(outcome(database, system('statefulset'), [...beside, guarding(2)]), 'passes');
});

test('all that a controller removes may be of one group, or among the few that a selector picks', () => {
  const sharded = (owner) => podsOf(owner, (i) => ({ labels: { shard: i < 3 ? 'a' : 'b' } }));
  const perShard = (most) => [limit(most, { 'budget-per': 'label:shard' })];
  const fast = k.workload('StatefulSet', 'web', 6, rolling(2));
  assert.equal(outcome(fast, system('statefulset'), perShard(2), sharded(fast)), 'passes');
  assert.equal(outcome(fast, system('statefulset'), perShard(1), sharded(fast)), 'takes turns');
  const picky = (minAvailable) => [k.budget('web', { selector: { matchLabels: { shard: 'b' } }, minAvailable })];
  assert.equal(outcome(database, system('statefulset'), picky(1), sharded(database)), 'takes turns');
});

test('with one zone at a time, only a controller that takes one pod at a time takes no turn', () => {
  const zoned = [limit(2, { 'one-at-a-time': 'zone' })];
  assert.equal(outcome(database, system('statefulset'), zoned), 'passes');
  assert.equal(outcome(k.workload('StatefulSet', 'web', 6, rolling(2)), system('statefulset'), zoned), 'takes turns');
});

test('anyone else takes turns, since nothing shows how many pods they delete at once', () => {
  for (const user of ['admin', system('replicaset'), 'system:serviceaccount:db:statefulset-controller'])
    assert.equal(outcome(database, user, [guarding(1)]), 'takes turns', user);
  const manual = k.workload('StatefulSet', 'web', 6, { spec: { updateStrategy: { type: 'OnDelete' } } });
  assert.equal(outcome(manual, system('statefulset'), [guarding(1)]), 'takes turns');
});
