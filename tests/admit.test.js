import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { patched } from './support/cases.js';
import { answer, call, ok, root } from './support/module.js';
import * as k from './support/objects.js';

const web = k.workload('StatefulSet', 'web', 3);
const pods = k.podsOf(web);
const guard = (spec, more) => k.budget('guard', { ...k.byApp('web'), ...spec }, more);
const spent = k.context({ pods, owners: [web], budgets: [guard({ minAvailable: 3 })] });

test('the module imports nothing', () => {
  assert.deepEqual(WebAssembly.Module.imports(new WebAssembly.Module(readFileSync(`${root}dist/podballast.wasm`))), []);
});

test('exempt users and groups pass budgets and protection, with a warning and no charge', () => {
  const userInfo = { username: 'operator', groups: ['break-glass'] };
  const guarded = k.workload('Deployment', 'api', 1, {
    meta: { labels: { 'policy.kruise.io/delete-protection': 'Always' } },
  });
  for (const request of [k.eviction(pods[0], { userInfo }), k.deletion(guarded, { userInfo })]) {
    for (const exempt of [{ users: ['operator'] }, { groups: ['break-glass'] }]) {
      const { reason, warnings, effects } = ok('admit', { request, context: spent, settings: { exempt } });
      assert.deepEqual([reason, warnings.length, effects], ['Exempt', 1, []]);
    }
    assert.equal(
      ok('admit', { request, context: spent, settings: { exempt: { users: ['break-glass'] } } }).allowed,
      false,
    );
  }
});

test('a rule that is off does not apply, and its slots are not needed', () => {
  assert.equal(ok('admit', { request: k.deletion(pods[0]), settings: { rules: ['protection'] } }).allowed, true);
  assert.equal(
    ok('admit', { request: k.creation(k.newPod(web)), settings: { rules: ['budget'] } }).reason,
    'NotConcerned',
  );
  assert.equal(
    ok('admit', {
      request: k.eviction(pods[0]),
      context: { ...spent, spreads: undefined },
      settings: { rules: ['budget'] },
    }).code,
    429,
  );
  assert.equal(answer('admit', { request: k.deletion(pods[0]), settings: { rule: [] } }).error.path, 'settings.rule');
});

test('an allow explains itself: the match, the arithmetic and the pods that are down', () => {
  const context = k.context({
    pods: [pods[0], pods[1], k.withReady(pods[2], false)],
    owners: [web],
    budgets: [guard({ maxUnavailable: 2 })],
  });
  const [match, count] = ok('admit', { request: k.eviction(pods[0]), context }).explanation;
  assert.match(match.message, /app=web/);
  assert.deepEqual(count.numbers, {
    totalReplicas: 3,
    desiredAvailable: 1,
    currentAvailable: 2,
    unavailableAllowed: 1,
  });
  assert.deepEqual(count.pods, [{ name: 'web-2', why: 'not ready' }]);
});

test('the explanation stays small for 10,000 pods', () => {
  const large = k.workload('StatefulSet', 'web', 10_000);
  const many = k.podsOf(large, 10_000, (i) => ({ ready: i === 0 }));
  const text = call(
    'admit',
    JSON.stringify({ request: k.eviction(many[0]), context: { ...spent, pods: many, owners: [large] } }),
  );
  assert.ok(text.length < 3000, `${text.length} bytes`);
  assert.equal(JSON.parse(text).ok.explanation[1].morePods, 9979);
});

test('an invalid budget is an error only for the pods that it could match', () => {
  const context = (app) => ({ ...spent, budgets: [k.budget('broken', { ...k.byApp(app), maxUnavailable: true })] });
  assert.equal(
    answer('admit', { request: k.eviction(pods[0]), context: context('web') }).error.path,
    'context.budgets[0].spec.maxUnavailable',
  );
  assert.equal(ok('admit', { request: k.eviction(pods[0]), context: context('other') }).allowed, true);
});

test('a pod that is listed twice counts once', () => {
  assert.equal(
    ok('admit', { request: k.eviction(pods[0]), context: { ...spent, pods: [...pods, pods[1]] } }).code,
    429,
  );
});

test("a selector budget's first need for owners is the namespace's list", () => {
  const { needs } = answer('admit', { request: k.eviction(pods[0]), context: { ...spent, owners: undefined } });
  assert.deepEqual(needs, [{ slot: 'owners', namespace: 'shop', kinds: needs[0].kinds }]);
  assert.deepEqual(new Set(needs[0].kinds.map(({ kind }) => kind)), new Set(['Deployment', 'StatefulSet', 'CloneSet']));
});

test('an eviction that a PodDisruptionBudget is about to refuse is not charged', () => {
  const roomy = guard({ maxUnavailable: 1 });
  const native = (name, minAvailable) => k.disruptionBudget(name, { ...k.byApp('web'), minAvailable });
  const decide = (request, ...budgets) => ok('admit', { request, context: { ...spent, budgets } });
  const refused = decide(k.eviction(pods[0]), roomy, native('a', 3));
  assert.deepEqual([refused.code, refused.reason, refused.effects], [429, 'DisruptionBudgetExhausted', []]);
  assert.equal(decide(k.eviction(pods[0]), roomy, native('a', 1), native('b', 1)).code, 429);
  assert.equal(decide(k.eviction(pods[0]), roomy, native('a', 2)).effects.length, 1);
  assert.equal(
    decide(k.deletion(pods[0]), roomy, native('a', 3)).allowed,
    true,
    'the API server checks only evictions',
  );
  assert.equal(decide(k.eviction(pods[0]), native('a', 3)).allowed, true, 'enforcing it is left to the API server');
});

test('a custom workload is spread only if the settings name it, by its replicas path', () => {
  const rollout = k.workload('Rollout', 'web', undefined, { spec: { size: { pods: 10 } } });
  const subsets = [{ name: 'a', maxReplicas: '30%' }, { name: 'b' }];
  const context = k.context({
    owners: [rollout],
    spreads: [k.spread('zones', { targetRef: k.refTo(rollout), subsets })],
  });
  const settings = {
    customWorkloads: [{ apiVersion: 'argoproj.io/v1', kind: 'Rollout', replicasPath: 'spec.size.pods' }],
  };
  const request = k.creation(k.newPod(rollout));
  assert.equal(ok('admit', { request, context }).reason, 'NoSpread');
  assert.equal(
    ok('admit', { request, context, settings }).effects[0].status.versionedSubsetStatuses.versionIgnored[0]
      .missingReplicas,
    2,
  );
});

test("cloneSetRevisions counts a CloneSet's places per revision, and a placement says what it passed over", () => {
  const set = k.workload('CloneSet', 'web', 2);
  const meta = { annotations: { [k.PLACEMENT]: '{"name":"zones","subset":"a"}' } };
  const old = k.pod('web-0', set, { meta, labels: { 'controller-revision-hash': 'web-old' } });
  const context = k.context({
    pods: [old],
    owners: [set],
    spreads: [k.spread('zones', { targetRef: k.refTo(set), subsets: [{ name: 'a', maxReplicas: 1 }, { name: 'b' }] })],
  });
  const request = k.creation(k.newPod(set, { 'controller-revision-hash': 'web-new' }));
  const together = ok('admit', { request, context });
  assert.equal(k.subsetOf(patched(request.object, together.patch)), 'b');
  assert.match(together.explanation[1].message, /subset a is full, with 1 pod/);
  assert.equal(
    k.subsetOf(patched(request.object, ok('admit', { request, context, settings: { cloneSetRevisions: true } }).patch)),
    'a',
  );
});

test('a patch touches only what changed, and keeps odd keys as text', () => {
  const set = k.workload('ReplicaSet', 'web', 1);
  const object = k.newPod(set);
  object.spec = {
    containers: [
      {
        name: 'app',
        image: 'app:1',
        env: [
          { name: 'A', value: '1' },
          { name: 'B', value: '2' },
        ],
      },
    ],
  };
  const patch = {
    metadata: { labels: { 'a/b~c': 'x' } },
    spec: { containers: [{ name: 'app', env: [{ name: 'NEW', value: '0' }] }] },
  };
  const context = { spreads: [k.spread('zones', { targetRef: k.refTo(set), subsets: [{ name: 'a', patch }] })] };
  const paths = ok('admit', { request: k.creation(object), context }).patch.map(({ op, path }) => `${op} ${path}`);
  assert.deepEqual(paths, [
    'add /metadata/annotations',
    'add /metadata/labels/a~1b~0c',
    'add /spec/containers/0/env/0',
  ]);
});

test('each position in an order names its rule', () => {
  const cost = { annotations: { 'controller.kubernetes.io/pod-deletion-cost': '9' } };
  const listed = [
    k.pod('a', web, { meta: cost, node: 'n1' }),
    k.pod('b', web, { node: 'n2' }),
    k.pod('c', web, { ready: false, node: 'n3' }),
    k.pod('d', web, { node: '' }),
  ];
  assert.deepEqual(ok('order', { for: 'delete', context: { pods: listed } }), {
    pods: ['d', 'c', 'b', 'a'],
    rules: ['Unassigned', 'Readiness', 'DeletionCost', 'DeletionCost'],
  });
});

test('a rollout that cannot move names the limit, with its numbers', () => {
  const input = k.cloneSetRollout(3, { updateStrategy: { rollingUpdate: { maxUnavailable: 1 } } }, [
    { revision: 'web-new', ready: false },
    {},
    {},
  ]);
  const { holds, message, play } = ok('rollout', { ...input, play: true });
  assert.deepEqual(
    [holds[0].step, holds[0].numbers],
    ['maxUnavailable', { limit: 1, surge: 0, unavailable: 1, waiting: 2 }],
  );
  assert.match(message, /nothing can move.*web-0/);
  assert.equal(play.outcome, 'Stuck');
});
