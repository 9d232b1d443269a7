// The podballast.dev/ annotations. Every call goes through the plain module, the npm package and the native command.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { callJson } from 'podballast';
import { patched } from './support/cases.js';
import { call, cli } from './support/module.js';
import * as k from './support/objects.js';
import { policy } from './support/wapc.js';

function answer(operation, input) {
  const text = JSON.stringify(input);
  const expected = call(operation, text);
  assert.equal(callJson(operation, text), expected);
  assert.equal(cli(['call', operation], { input: text }).stdout, `${expected}\n`);
  return JSON.parse(expected);
}
const ok = (operation, input) => answer(operation, input).ok ?? assert.fail(call(operation, JSON.stringify(input)));
const policies = { budget: policy('budget'), spread: policy('spread') };
const objectsOf = ({ pods, owners, budgets, spreads, nodes }) => [pods, owners, budgets, spreads, nodes].flat();

/** The reason of a decision, with which the Kubewarden policy must agree. */
function reasonOf(request, context) {
  const { allowed, reason } = ok('admit', { request, context });
  assert.equal(policies.budget.validate(request, { objects: objectsOf(context) }).accepted, allowed, reason);
  return reason;
}
const evictions = (context, ...indices) => indices.map((index) => reasonOf(k.eviction(context.pods[index]), context));

/** Admits a request, and commits its effects. */
function after(request, context) {
  const { allowed, effects, message } = ok('admit', { request, context });
  assert.ok(allowed, message);
  const stored = (object) => ({
    ...object,
    status: effects.find(({ target }) => target.kind === object.kind)?.status ?? object.status,
  });
  return { ...context, budgets: context.budgets.map(stored), spreads: context.spreads.map(stored) };
}
const findings = (context) => ok('lint', { context }).findings.map(({ code, message }) => `${code}: ${message}`);
const [GO, NO_SLOT, OTHER_ZONE] = ['WithinBudget', 'BudgetExhausted', 'WaitingForZone'];

describe('a budget per group', () => {
  const tier = { selector: { matchLabels: { tier: 'db' } } };
  function databases(count, per, limit, isReady = () => true) {
    const owners = k.range(count).map((i) => k.workload('StatefulSet', `db${i}`, 3));
    for (const owner of owners) owner.spec.template.metadata.labels.tier = 'db';
    const pods = owners.flatMap((owner, set) =>
      k.podsOf(owner, 3, (i) => ({ labels: { tier: 'db' }, node: `node-${i}`, ready: isReady(set * 3 + i) })),
    );
    const budgets = [k.budget('all', { ...tier, ...limit }, k.options({ 'budget-per': per }))];
    return k.context({ owners, pods, budgets, nodes: k.range(4).map((i) => k.node(`node-${i}`)) });
  }

  test('each of 200 StatefulSets keeps two pods under one object', () => {
    const context = after(
      k.eviction(k.pod('db7-0')),
      databases(200, 'owner', { minAvailable: 2 }, (i) => i !== 0),
    );
    assert.deepEqual(evictions(context, 1, 3, 22, 599), [NO_SLOT, GO, NO_SLOT, GO]);
    assert.match(
      ok('admit', { request: k.eviction(context.pods[22]), context }).message,
      /for StatefulSet db7,.*db7-0 \(reserved/,
    );
    const [{ status, groups }] = ok('reconcile', { context }).budgets;
    assert.deepEqual(
      [status.totalReplicas, status.currentAvailable, status.desiredAvailable, status.unavailableAllowed],
      [600, 598, 400, 0],
    );
    assert.deepEqual(
      [groups.length, groups[1].group, groups[1].status.unavailableAllowed],
      [200, 'StatefulSet db1', 1],
    );
  });

  test('a stored status is never spent, and a group that the list lacks has no slot', () => {
    const context = databases(2, 'owner', { maxUnavailable: 1 });
    context.budgets[0].status = { observedGeneration: 1, unavailableAllowed: 1, desiredAvailable: 4 };
    const request = k.deletion(context.pods[0]);
    assert.deepEqual(
      answer('admit', { request, context: { ...context, pods: undefined } }).needs.map(({ slot }) => slot),
      ['owners', 'pods'],
    );
    assert.equal(reasonOf(k.deletion(k.pod('bare', undefined, { labels: { tier: 'db' } })), context), NO_SLOT);
  });

  test('a label splits one workload, and a missing or unlabelled pod counts against every group', () => {
    const set = k.workload('CloneSet', 'web', 6);
    const pods = k.podsOf(set, 6, (i) => ({ labels: { shard: `${i % 2}` }, ready: i !== 0 }));
    const sharded = (limit) => [
      k.budget('all', { targetRef: k.refTo(set), ...limit }, k.options({ 'budget-per': 'label:shard' })),
    ];
    const context = k.context({ owners: [set], pods, budgets: sharded({ maxUnavailable: 1 }) });
    assert.deepEqual(evictions(context, 1, 2), [GO, NO_SLOT]);
    assert.deepEqual(evictions({ ...context, pods: pods.slice(1) }, 0, 1), [NO_SLOT, NO_SLOT]);
    assert.deepEqual(evictions({ ...context, pods: [k.pod('web-0', set, { ready: false }), ...pods.slice(1)] }, 2), [
      NO_SLOT,
    ]);

    const shrunk = {
      ...context,
      owners: [k.workload('CloneSet', 'web', 3)],
      pods: pods.map((pod) => k.withReady(pod, true)),
      budgets: sharded({ minAvailable: 3 }),
    };
    assert.deepEqual(
      [k.deletion, k.eviction].map((request) => reasonOf(request(pods[1]), shrunk)),
      ['OwnerScalingDown', NO_SLOT],
    );
  });

  test('a bad stored value binds as the whole budget and as one for each owner', () => {
    const down = (i) => i !== 0;
    assert.deepEqual(evictions(databases(2, 'owners', { maxUnavailable: 1 }, down), 3), [NO_SLOT]);
    assert.deepEqual(evictions(databases(2, 'owners', { minAvailable: 2 }, down), 1, 3), [NO_SLOT, GO]);
    const context = databases(2, 'owners', { maxUnavailable: 2 });
    assert.equal(ok('admit', { request: k.eviction(context.pods[0]), context }).effects.length, 1);
  });

  test("a CloneSet's update takes a pod of each group, and plays to its end", () => {
    const input = k.cloneSetRollout(
      6,
      { updateStrategy: { rollingUpdate: { maxUnavailable: 6 } } },
      k.range(6).map((i) => ({ labels: { shard: `${i >> 1}` } })),
    );
    const budgets = [
      k.budget('web', { ...k.byApp('web'), maxUnavailable: 1 }, k.options({ 'budget-per': 'label:shard' })),
    ];
    Object.assign(input.context, { owners: [input.cloneSet], budgets });
    const { update, play } = ok('rollout', { ...input, play: true });
    assert.deepEqual([update.map(({ name }) => name), play.outcome], [['web-0', 'web-2', 'web-4'], 'Complete']);
  });

  test('drain and lint go by group', () => {
    assert.deepEqual(
      ok('drain', { nodes: ['node-0', 'node-1'], context: databases(4, 'owner', { minAvailable: 2 }) }).waves.map(
        ({ length }) => length,
      ),
      [4, 4],
    );
    const context = databases(2, 'label:app', { minAvailable: 2 });
    assert.deepEqual(findings(context), []);
    context.owners[1].spec.replicas = 2;
    assert.match(findings(context)[0], /^budget-never-allows: for app=db1, minAvailable 2 of 2 pods/);
  });
});

describe('one zone at a time', () => {
  const set = k.workload('StatefulSet', 'web', 30);
  function zoned(maxUnavailable, change = () => ({}), key = 'zone') {
    const pods = k.podsOf(set, 30, (i) => ({ node: `node-${i % 3}`, ...change(i) }));
    const budgets = [k.budget('web', { targetRef: k.refTo(set), maxUnavailable }, k.options({ 'one-at-a-time': key }))];
    return k.context({
      owners: [set],
      pods,
      budgets,
      nodes: k.range(4).map((i) => k.node(`node-${i}`, {}, { zone: 'abca'[i] })),
    });
  }

  test('with a pod down in zone a, more of a may go, up to the budget, and b and c wait', () => {
    const context = zoned(2, (i) => ({ ready: i !== 0 }));
    assert.deepEqual(evictions(context, 3, 1, 2), [GO, OTHER_ZONE, OTHER_ZONE]);
    assert.deepEqual(evictions(after(k.eviction(context.pods[3]), context), 6), [NO_SLOT]);
    const { code, message } = ok('admit', { request: k.eviction(context.pods[1]), context });
    assert.equal(code, 429);
    assert.match(message, /this pod is in b, and web-0 is down in zone=a/);
  });

  test('a reservation or a terminating pod opens a zone, even where the budget requires no pod', () => {
    const context = zoned('100%');
    assert.deepEqual(evictions(after(k.eviction(context.pods[1]), context), 4, 0), [GO, OTHER_ZONE]);
    assert.deepEqual(
      evictions(
        zoned(5, (i) => (i ? {} : { meta: { deletionTimestamp: k.NOW } })),
        3,
        1,
      ),
      [GO, OTHER_ZONE],
    );
  });

  test('a pod in no known zone makes all wait, so a bad key lets them go one by one', () => {
    const context = zoned(5);
    assert.deepEqual(evictions({ ...context, pods: context.pods.slice(1) }, 0, 1, 2), Array(3).fill(OTHER_ZONE));
    assert.deepEqual(
      evictions(
        zoned(5, (i) => (i ? {} : { node: '', phase: 'Pending' })),
        3,
      ),
      [OTHER_ZONE],
    );
    const unkeyed = zoned(5, undefined, 'not a key');
    assert.deepEqual(evictions(after(k.eviction(unkeyed.pods[0]), unkeyed), 3), [OTHER_ZONE]);
    assert.deepEqual(
      answer('admit', { request: k.eviction(context.pods[0]), context: { ...context, nodes: undefined } }).needs,
      [{ slot: 'nodes', kinds: [{ apiVersion: 'v1', kind: 'Node' }] }],
    );
    assert.match(findings(zoned(5, undefined, 'zoen')).join(), /topology-key-unknown: no node has the label `zoen`/);
  });

  test("a scale-down's deletions pass in any zone", () => {
    const context = { ...zoned(2, (i) => ({ ready: i !== 0 })), owners: [k.workload('StatefulSet', 'web', 27)] };
    assert.deepEqual(
      [k.deletion, k.eviction].map((request) => reasonOf(request(context.pods[1]), context)),
      ['OwnerScalingDown', OTHER_ZONE],
    );
  });

  test('a drain takes a zone in each wave, and no batch mixes zones', () => {
    const { waves } = ok('drain', { nodes: ['node-0', 'node-1'], context: zoned('100%') });
    assert.deepEqual(
      waves.map((wave) => [...new Set(wave.map(({ node }) => node))]),
      [['node-0'], ['node-1']],
    );
    assert.deepEqual(ok('drain', { context: zoned('100%') }).batches, [['node-0', 'node-3'], ['node-1'], ['node-2']]);
    const { outcome, blockers } = ok('drain', { nodes: ['node-1'], context: zoned(5, (i) => ({ ready: i !== 0 })) });
    assert.deepEqual([outcome, blockers[0].reason], ['Waits', 'OtherZone']);
  });

  test("a CloneSet's update stays in one zone", () => {
    const input = k.cloneSetRollout(
      4,
      { updateStrategy: { rollingUpdate: { maxUnavailable: 4 } } },
      k.range(4).map((i) => ({ node: `node-${i % 2}` })),
    );
    const budgets = [k.budget('web', { ...k.byApp('web'), maxUnavailable: 4 }, k.options({ 'one-at-a-time': 'zone' }))];
    Object.assign(input.context, { owners: [input.cloneSet], budgets, nodes: zoned(1).nodes });
    assert.deepEqual(
      ok('rollout', input).update.map(({ name }) => name),
      ['web-0', 'web-2'],
    );
  });
});

describe('unready pods', () => {
  function unready(value, count, limit, replicas = 3) {
    const set = k.workload('StatefulSet', 'web', replicas);
    const budgets = [k.budget('web', { targetRef: k.refTo(set), ...limit }, k.options({ 'unready-pods': value }))];
    return k.context({
      owners: [set],
      pods: k.podsOf(set, 3, (i) => ({ ready: i >= count })),
      budgets,
      nodes: [k.node('node-0'), k.node('node-1')],
    });
  }
  const FREE = 'PodUnavailable';

  for (const [value, met, unmet] of [
    ['Allow', FREE, FREE],
    ['IfBudgetMet', FREE, NO_SLOT],
    ['Charge', NO_SLOT, NO_SLOT],
    ['Never', NO_SLOT, NO_SLOT],
  ]) {
    test(`under ${value}, a budget that is just met says ${met}, and one that is not says ${unmet}`, () => {
      assert.deepEqual(
        [1, 3].flatMap((count) => evictions(unready(value, count, { minAvailable: 2 }), 0)),
        [met, unmet],
      );
    });
  }

  test('a charge holds its slot while the pod is there', () => {
    const context = unready('Charge', 1, { minAvailable: 1 });
    const charged = after(k.deletion(context.pods[0]), context);
    assert.deepEqual(evictions(charged, 0, 1), ['AlreadyReserved', NO_SLOT]);
    assert.deepEqual(evictions({ ...charged, pods: charged.pods.slice(1) }, 0), [GO]);
  });

  test('deletions that cannot wait, pending pods, updates and scale-downs still pass', () => {
    const context = unready('IfBudgetMet', 3, { minAvailable: 2 });
    const [pod] = context.pods;
    const conditions = [
      ...pod.status.conditions,
      { type: 'DisruptionTarget', status: 'True', reason: 'DeletionByTaintManager' },
    ];
    for (const request of [
      k.deletion({ ...pod, status: { ...pod.status, conditions } }),
      k.deletion(pod, { userInfo: { username: 'system:serviceaccount:kube-system:namespace-controller' } }),
      k.deletion({ ...pod, status: { phase: 'Pending' } }),
      k.update(pod, { ...pod, spec: { ...pod.spec, activeDeadlineSeconds: 1 } }),
    ]) {
      assert.equal(reasonOf(request, context), FREE);
    }
    const shrunk = unready('IfBudgetMet', 3, { minAvailable: 2 }, 2);
    assert.equal(reasonOf(k.deletion(shrunk.pods[1]), after(k.deletion(pod), shrunk)), NO_SLOT);
  });

  test('the budgets are asked for, a drain waits, and the suggested PodDisruptionBudget agrees', () => {
    const context = unready('IfBudgetMet', 3, { minAvailable: 2 });
    assert.deepEqual(
      answer('admit', { request: k.deletion(context.pods[0]), settings: { rules: ['budget'] } }).needs.map(
        ({ slot, namespace }) => ({ slot, namespace }),
      ),
      [{ slot: 'budgets', namespace: 'shop' }],
    );
    assert.equal(ok('drain', { nodes: ['node-0'], context }).outcome, 'Waits');
    assert.match(ok('lint', { context }).findings[0].manifest, /IfHealthyBudget/);
  });
});

describe('filling a spread', () => {
  const subsets = (...caps) => caps.map((maxReplicas, i) => ({ name: 'abc'[i], maxReplicas }));
  const EVEN = { fill: 'Even' };

  /** The pods in each subset after each of those sizes, under a host that writes. */
  function scaled(options, caps, sizes, kind = 'ReplicaSet') {
    const set = k.workload(kind, 'web', 0);
    const spreads = [k.spread('web', { targetRef: k.refTo(set), subsets: subsets(...caps) }, k.options(options))];
    let context = k.context({ owners: [set], spreads, nodes: [k.node('node-0')] });
    const act = (action) => ok('simulate', { action: { namespace: 'shop', ...action }, context });
    return sizes.map((replicas) => {
      ({ context } = act({ type: 'scale', workload: k.refTo(set), replicas }));
      const result = act({ type: 'ready' });
      ({ context } = result);
      return result.overview.subsets.map(({ replicas }) => replicas).join('/');
    });
  }

  for (const [options, caps, sizes, expected] of [
    [{ fill: 'Ordered' }, ['34%', '33%', '33%'], [3], ['2/1/0']],
    [EVEN, ['34%', '33%', '33%'], [3, 9, 3, 4, 1], ['1/1/1', '3/3/3', '1/1/1', '2/1/1', '1/0/0']],
    [{ fill: 'evenly' }, ['34%', '33%', '33%'], [3], ['1/1/1']],
    [EVEN, ['20%', undefined], [5, 20, 10], ['1/4', '4/16', '2/8']],
    [EVEN, ['50%', '50%', undefined], [5], ['3/2/0']],
    [EVEN, [6, 3], [3, 9, 6], ['2/1', '6/3', '4/2']],
    [EVEN, [2, undefined, undefined], [3, 10, 4], ['1/1/1', '2/4/4', '2/1/1']],
    [{ 'min-replicas': 'a=1, b=2' }, [5, undefined], [1, 3, 9, 4, 2], ['1/0', '1/2', '5/4', '2/2', '1/1']],
    [{ 'min-replicas': 'b=2' }, ['80%', '20%'], [3], ['1/2']],
    [{ 'min-replicas': 'b=9,nowhere=1,a' }, [5, 2], [3], ['1/2']],
    [{ ...EVEN, 'min-replicas': 'b=3' }, ['75%', '25%'], [3, 6, 16, 4], ['0/3', '3/3', '12/4', '1/3']],
  ]) {
    test(`${JSON.stringify(options)} with caps of ${caps} gives ${expected} at ${sizes}`, () => {
      assert.deepEqual(scaled(options, caps, sizes), expected);
    });
  }

  test("a StatefulSet's ordinals take turns", () => {
    assert.deepEqual(scaled(EVEN, [undefined, undefined, undefined], [7, 3], 'StatefulSet'), ['3/2/2', '1/1/1']);
  });

  test('a stored status is enough, and the Kubewarden policy names a place and prices it', () => {
    const set = k.workload('ReplicaSet', 'web', 4);
    const spreads = [k.spread('web', { targetRef: k.refTo(set), subsets: subsets('50%', '50%') }, k.options(EVEN))];
    const object = k.newPod(set);
    let context = { ...after(k.creation(object), k.context({ owners: [set], spreads })), pods: undefined };
    const second = ok('admit', { request: k.creation(object, { uid: 'second' }), context });
    assert.equal(k.subsetOf(patched(object, second.patch)), 'b');
    assert.match(second.explanation[1].message, /below its share/);

    context = k.context({ owners: [set], spreads });
    for (const uid of ['1', '2', '3', '4']) {
      context.pods.push(
        policies.spread.validate(k.creation(object, { uid }), { objects: objectsOf(context) }).mutated_object,
      );
    }
    const cost = ({ metadata }) => metadata.annotations['controller.kubernetes.io/pod-deletion-cost'];
    assert.deepEqual(context.pods.toSorted((a, b) => cost(b) - cost(a)).map(k.subsetOf), ['a', 'b', 'a', 'b']);
    assert.deepEqual(
      ok('reconcile', { context }).effects.map(({ action }) => action),
      ['setStatus'],
    );
  });

  test('lint finds minimums that the workload cannot meet', () => {
    const set = k.workload('Deployment', 'web', 2);
    const spreads = [
      k.spread(
        'web',
        { targetRef: k.refTo(set), subsets: subsets(5, undefined) },
        k.options({ 'min-replicas': 'a=1,b=2' }),
      ),
    ];
    assert.match(
      findings(k.context({ owners: [set], spreads })).join(),
      /spread-minimum-unmet: its minimums add up to 3 pods/,
    );
  });
});

test('a bad value is refused on write, with the forms that work', () => {
  const targetRef = k.refTo(k.workload('Deployment', 'web'));
  const budget = (options) => k.budget('web', { targetRef, maxUnavailable: 1 }, k.options(options));
  const spread = (options) =>
    k.spread('web', { targetRef, subsets: [{ name: 'a', maxReplicas: 2 }, { name: 'b' }] }, k.options(options));
  for (const [object, expected] of [
    [budget({ 'budget-per': 'label:' }), /budget-per\]: `label:` is not `owner` or `label:KEY`/],
    [budget({ 'one-at-a-time': '' }), /is not a node label/],
    [budget({ 'unready-pods': 'Deny' }), /`Allow`, `IfBudgetMet` or `Charge`/],
    [budget({ fill: 'Even' }), /is not one of podballast.dev\/budget-per/],
    [spread({ fill: 'Balanced' }), /`Ordered` or `Even`/],
    [spread({ 'min-replicas': 'a:1' }), /as in `a=1,b=2`/],
    [spread({ 'min-replicas': 'c=1' }), /they are a, b/],
    [spread({ 'min-replicas': 'a=3' }), /above its maxReplicas of 2/],
    [spread({ 'min-replicas': 'b=1,b=2' }), /given twice/],
    [budget({ 'budget-per': ' Label: example.com/shard', 'unready-pods': 'charge' }), /is valid/],
  ]) {
    const { code, message } = ok('admit', { request: k.creation(object), context: k.context() });
    assert.match(message, expected);
    assert.equal(code, message.endsWith('is valid') ? undefined : 422);
  }
});
