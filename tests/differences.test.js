// The differences from Kruise that no case in tests/cases pins, and a check that every row has one or the other.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { cases } from './support/cases.js';
import { ok, root } from './support/module.js';
import * as k from './support/objects.js';

const rows = new Set(cases.map(({ name }) => name.split('/')[1]));
const row = (id, title, body) => {
  rows.add(id);
  test(`${id}: ${title}`, body);
};
const statusOf = (slots) => ok('reconcile', { context: k.context(slots) }).budgets[0].status;
const web = k.workload('Deployment', 'web', 5);

row('B5', 'a ReplicaSet that is itself the target has its own scale', () => {
  const set = k.workload('ReplicaSet', 'web-a', 2, { owner: web });
  const budgets = [k.budget('guard', { targetRef: k.refTo(set), maxUnavailable: 1 })];
  assert.equal(statusOf({ pods: k.podsOf(set), owners: [web, set], budgets }).totalReplicas, 2);
});

row('B21', "turning off Kruise's readiness gate takes a slot, and the kubelet's report does not", () => {
  const pods = k.podsOf(web, 5);
  const withGate = (status) => ({
    ...pods[0],
    status: { ...pods[0].status, conditions: [...pods[0].status.conditions, { type: 'InPlaceUpdateReady', status }] },
  });
  const context = k.context({
    pods,
    owners: [web],
    budgets: [k.budget('guard', { ...k.byApp('web'), maxUnavailable: 1 })],
  });
  const write = (after) =>
    ok('admit', { request: k.update(withGate('True'), after, { subResource: 'status' }), context });
  assert.deepEqual(Object.keys(write(withGate('False')).effects[0].status.unavailablePods), ['web-0']);
  const unready = withGate('True');
  unready.status.conditions[0] = { type: 'Ready', status: 'False' };
  assert.equal(write(unready).reason, 'NotDisruptive');
});

row('B6', 'pods whose owner was made anew count as one each, and only the collector may pass the budget', () => {
  const old = k.workload('StatefulSet', 'web', 3);
  const pods = k.podsOf(old, 3, (i) => ({ ready: i > 0 }));
  const owners = [k.workload('StatefulSet', 'web', 0, { meta: { uid: 'another' } })];
  const context = k.context({ pods, owners, budgets: [k.budget('guard', { ...k.byApp('web'), maxUnavailable: 1 })] });
  assert.equal(statusOf(context).totalReplicas, 3);
  assert.equal(ok('admit', { request: k.deletion(pods[1]), context }).code, 429);
  const userInfo = { username: 'system:serviceaccount:kube-system:generic-garbage-collector' };
  assert.equal(ok('admit', { request: k.deletion(pods[1], { userInfo }), context }).reason, 'OwnerScalingDown');
});

row('B7', 'an in-place state that cannot be read leaves the pod protected', () => {
  const pods = k.podsOf(web, 5, () => ({ meta: { annotations: { 'apps.kruise.io/inplace-update-state': '{oops' } } }));
  const context = k.context({
    pods,
    owners: [web],
    budgets: [k.budget('guard', { ...k.byApp('web'), minAvailable: 5 })],
  });
  assert.equal(ok('admit', { request: k.eviction(pods[0]), context }).code, 429);
});

row('B22', 'a pod that reports another digest of its image is protected, unless its image may have changed', () => {
  const budgets = [k.budget('guard', { ...k.byApp('web'), minAvailable: 5 })];
  const evict = (generation, runs) => {
    const pods = k
      .podsOf(web, 5, () => ({ meta: { generation } }))
      .map((pod) => k.running(pod, 'app@sha256:index', 'app@sha256:platform', runs));
    return ok('admit', { request: k.eviction(pods[0]), context: k.context({ pods, owners: [web], budgets }) }).reason;
  };
  assert.equal(evict(1), 'BudgetExhausted');
  for (const generation of [undefined, 2]) {
    assert.equal(evict(generation, 'app@sha256:index'), 'BudgetExhausted');
    assert.equal(evict(generation, 'app@sha256:platform'), 'PodUnavailable');
    assert.equal(evict(generation), 'PodUnavailable');
  }
});

row('B10', 'the pods of an owner that is gone can be deleted, but not evicted', () => {
  const gone = k.workload('StatefulSet', 'web', 3);
  const [pods, notFound] = [k.podsOf(gone), [{ ...k.refTo(gone), namespace: 'shop' }]];
  const context = k.context({ pods, notFound, budgets: [k.budget('guard', { ...k.byApp('web'), minAvailable: 3 })] });
  assert.equal(ok('admit', { request: k.deletion(pods[0]), context }).reason, 'OwnerScalingDown');
  assert.equal(ok('admit', { request: k.eviction(pods[0]), context }).code, 429);
});

row('B10', 'from a stored status, parallel deletes take only the surplus', () => {
  const set = k.workload('StatefulSet', 'web', 1);
  const status = {
    observedGeneration: 1,
    totalReplicas: 1,
    desiredAvailable: 3,
    currentAvailable: 3,
    unavailableAllowed: 0,
  };
  const guard = k.budget('guard', { ...k.byApp('web'), minAvailable: 3 }, { status });
  const verdicts = k.podsOf(set, 3).map((pod) => {
    const { allowed, effects } = ok('admit', {
      request: k.deletion(pod),
      context: { now: k.NOW, owners: [set], budgets: [guard] },
    });
    guard.status = effects[0]?.status ?? guard.status;
    return allowed;
  });
  assert.deepEqual(verdicts, [true, true, false]);
});

row('B18', 'the grace annotation is an UPDATE, and other metadata is not', () => {
  const pods = k.podsOf(web);
  const context = k.context({
    pods,
    owners: [web],
    budgets: [k.budget('guard', { ...k.byApp('web'), minAvailable: 5 })],
  });
  const annotating = (annotations) => k.update(pods[0], { ...pods[0], metadata: { ...pods[0].metadata, annotations } });
  assert.equal(
    ok('admit', { request: annotating({ 'apps.kruise.io/inplace-update-grace': '{}' }), context }).code,
    429,
  );
  assert.equal(ok('admit', { request: annotating({ note: 'x' }), context }).reason, 'NotDisruptive');
});

row('B19', 'running pods of an owner at 0, or of a terminating ReplicaSet, are counted', () => {
  const idle = k.workload('StatefulSet', 'web', 0);
  const target = (owner) => [k.budget('guard', { targetRef: k.refTo(owner), minAvailable: 1 })];
  assert.equal(statusOf({ pods: k.podsOf(idle, 2), owners: [idle], budgets: target(idle) }).currentAvailable, 2);
  const going = k.workload('ReplicaSet', 'web-a', 2, { owner: web, meta: { deletionTimestamp: k.NOW } });
  assert.equal(statusOf({ pods: k.podsOf(going), owners: [web, going], budgets: target(web) }).currentAvailable, 2);
});

row('S14', "an unschedulable subset's ordinals go to an uncapped one", () => {
  const db = k.workload('StatefulSet', 'db', 6);
  const subsets = [{ name: 'a', maxReplicas: 2 }, { name: 'b', maxReplicas: 2 }, { name: 'c' }];
  const conditions = [{ type: 'Schedulable', status: 'False', lastTransitionTime: k.NOW }];
  const status = { observedGeneration: 1, subsetStatuses: [{ name: 'a', conditions }, { name: 'b' }, { name: 'c' }] };
  const scheduleStrategy = { type: 'Adaptive', adaptive: { rescheduleCriticalSeconds: 30 } };
  const context = {
    now: k.NOW,
    spreads: [k.spread('zones', { targetRef: k.refTo(db), subsets, scheduleStrategy }, { status })],
  };
  const placed = k
    .podsOf(db)
    .map((pod) => ok('admit', { request: k.creation(pod), context }).message.match(/subset (\w)/)[1]);
  assert.deepEqual(placed, ['c', 'c', 'b', 'b', 'c', 'c']);
});

row('S17', 'a pod that found no place is the first to go', () => {
  const set = k.workload('ReplicaSet', 'web', 1);
  const subsets = [{ name: 'a', maxReplicas: 0 }];
  const spreads = [k.spread('zones', { targetRef: k.refTo(set), subsets })];
  const { effects } = ok('reconcile', { context: k.context({ pods: k.podsOf(set), owners: [set], spreads }) });
  assert.deepEqual(
    effects.flatMap(({ annotations }) => annotations ?? []),
    [{ 'controller.kubernetes.io/pod-deletion-cost': '-200' }],
  );
});

const current = (options) => ({ revision: 'web-new', ...options });

row('R1', 'a limit that covers some of the specified pods takes them in the deletion order', () => {
  const spec = {
    scaleStrategy: { podsToDelete: ['web-0', 'web-1'] },
    updateStrategy: { rollingUpdate: { maxUnavailable: 1 } },
  };
  const cheap = current({ meta: { annotations: { 'controller.kubernetes.io/pod-deletion-cost': '-5' } } });
  assert.deepEqual(ok('rollout', k.cloneSetRollout(3, spec, [current(), cheap, current()])).delete, ['web-1']);
});

row('R2', 'an unready pod is updated behind a ready one that a budget holds', () => {
  const priorityStrategy = { weightPriority: [{ weight: 9, matchSelector: { matchLabels: { first: 'yes' } } }] };
  const input = k.cloneSetRollout(3, { updateStrategy: { rollingUpdate: { maxUnavailable: 3, priorityStrategy } } }, [
    { labels: { first: 'yes' } },
    { ready: false },
    {},
  ]);
  input.context.budgets = [k.budget('guard', { ...k.byApp('web'), maxUnavailable: 1 })];
  const { update, holds } = ok('rollout', input);
  assert.deepEqual([update.map(({ name }) => name), holds.map(({ step }) => step)], [['web-1'], ['budget']]);
});

row('R3', 'an unready specified pod counts against the limit', () => {
  const spec = {
    scaleStrategy: { podsToDelete: ['web-0', 'web-1'] },
    updateStrategy: { rollingUpdate: { maxUnavailable: 1 } },
  };
  assert.deepEqual(
    ok('rollout', k.cloneSetRollout(3, spec, [current({ ready: false }), current(), current()])).delete,
    ['web-0'],
  );
});

row('R4', 'OnDelete with few replicas still deletes a ready pod', () => {
  const spec = { scaleStrategy: { podsToDelete: ['web-0'] }, updateStrategy: { type: 'OnDelete' } };
  assert.deepEqual(ok('rollout', k.cloneSetRollout(3, spec, [{}, {}, {}])).delete, ['web-0']);
});

row('R5', "a Failed pod's id is skipped, and a leftover one is reused", () => {
  const spec = { scaleStrategy: { enablePVCReuse: true }, volumeClaimTemplates: [{ metadata: { name: 'data' } }] };
  const input = k.cloneSetRollout(2, spec, [current({ phase: 'Failed' })]);
  const claim = (id) => ({
    metadata: {
      namespace: 'shop',
      name: `data-web-${id}`,
      labels: { 'apps.kruise.io/cloneset-instance-id': id },
      ...k.ownedBy(input.cloneSet),
    },
  });
  input.context.claims = [claim('0'), claim('spare')];
  const { create, createClaims } = ok('rollout', input);
  const fresh = create.map(({ instanceId }) => instanceId).filter((id) => id !== 'spare');
  assert.equal(create.length, 2);
  assert.match(fresh.join(), /^[a-z0-9]{5}$/);
  assert.deepEqual(createClaims, [`data-web-${fresh}`]);
});

row('R6', 'a partition of 100.0% updates nothing, and 99.9% one pod', () => {
  const updated = (partition) =>
    ok('rollout', k.cloneSetRollout(3, { updateStrategy: { rollingUpdate: { partition } } }, [{}, {}, {}])).update
      .length;
  assert.deepEqual([updated('100.0%'), updated('99.9%')], [0, 1]);
});

row('D4', 'a UnitedDeployment without spec.replicas is judged by its status', () => {
  const meta = { labels: { 'policy.kruise.io/delete-protection': 'Cascading' } };
  const allowed = (replicas) =>
    ok('admit', {
      request: k.deletion(k.workload('UnitedDeployment', 'web', undefined, { meta, status: { replicas } })),
    }).allowed;
  assert.deepEqual([allowed(2), allowed(0)], [false, true]);
});

test('every documented difference has a test', () => {
  const documented = [...readFileSync(`${root}docs/kruise.md`, 'utf8').matchAll(/^\| ([BSRD]\d+) /gm)].map(
    ([, id]) => id,
  );
  assert.equal(documented.length, 49);
  assert.deepEqual(
    documented.filter((id) => !rows.has(id)),
    [],
  );
});
