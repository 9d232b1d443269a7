// Partial or unreadable data never ends in an allow, and one bad object stops only the requests that concern it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { InputError, drain, lint, readManifests, resolve } from 'podballast';
import { answer, ok } from './support/module.js';
import * as k from './support/objects.js';
import { policy } from './support/wapc.js';

const custom = (kind, name, replicas, options) => ({
  ...k.workload(kind, name, replicas, options),
  apiVersion: `${kind.toLowerCase()}.example.com/v1`,
});
const guard = (target, more) => k.budget(target.metadata.name, { targetRef: k.refTo(target), maxUnavailable: 1 }, more);
const totalOf = (slots) => ok('reconcile', { context: k.context(slots) }).budgets[0].status.totalReplicas;

/** Meets a need as an API server would, from the kinds that the need itself names. */
const serving =
  (objects) =>
  ({ kinds, kind, name }) =>
    name
      ? (objects.find((one) => one.kind === kind && one.metadata.name === name) ?? null)
      : objects.filter((one) => kinds.some((want) => want.kind === one.kind && want.apiVersion === one.apiVersion));

/** A host of the bare module that sends neither `ownersListedIn` nor `unmet`. */
function plainly(operation, input, objects) {
  const context = structuredClone({ now: k.NOW, notFound: [], ...input.context });
  for (let round = 0; round < 10; round++) {
    const { ok, needs, error } = answer(operation, { ...input, context });
    assert.ifError(error);
    if (ok) return ok;
    for (const need of needs) {
      const found = serving(objects)(need);
      if (found === null) context.notFound.push(need);
      else context[need.slot] = need.slot === 'pod' ? found : [context[need.slot] ?? [], found].flat();
    }
  }
  assert.fail('the needs never end');
}

const monitor = custom('Monitor', 'metrics', 2);
const shards = k.range(3).map((i) => k.workload('StatefulSet', `metrics-${i}`, 2, { owner: monitor }));
const shardPods = shards.flatMap((shard) => k.podsOf(shard));

test('a need for a list names its kinds', () => {
  const { needs } = answer('admit', { request: k.deletion(k.pod('web-0')) });
  assert.deepEqual(
    needs[0].kinds.map(({ apiVersion, kind }) => `${apiVersion} ${kind}`),
    [
      'policy.kruise.io/v1beta1 PodUnavailableBudget',
      'policy.kruise.io/v1alpha1 PodUnavailableBudget',
      'policy/v1 PodDisruptionBudget',
    ],
  );
});

test("B20: a custom owner's total holds through further owners, groups, and workloads with no pod", () => {
  const unscaled = { ...monitor, spec: {} };
  const slots = { pods: shardPods.slice(0, 4), budgets: [guard(monitor)] };
  assert.equal(totalOf({ ...slots, owners: [unscaled, ...shards] }), 6);
  assert.equal(totalOf({ ...slots, owners: [custom('Monitor', 'metrics', 9), ...shards] }), 9);

  const fleet = custom('Fleet', 'all', 1, { app: 'metrics' });
  const owned = custom('Monitor', 'metrics', 2, { owner: fleet });
  assert.equal(totalOf({ ...slots, owners: [fleet, owned, ...shards], budgets: [guard(fleet)] }), 6);

  for (const per of ['owner', 'label:app']) {
    const budgets = [k.budget('each', { ...k.byApp('metrics'), maxUnavailable: 1 }, k.options({ 'budget-per': per }))];
    assert.equal(totalOf({ ...slots, owners: [monitor, ...shards], budgets }), 6, per);
  }
});

test('B20: workloads that a selector leaves out add nothing, so they cannot use up its slots', () => {
  const exporter = k.workload('Deployment', 'exporter', 5, { owner: monitor, app: 'exporter' });
  const budgets = [k.budget('data', { ...k.byApp('metrics'), maxUnavailable: 1 })];
  assert.equal(totalOf({ pods: shardPods, owners: [monitor, exporter, ...shards], budgets }), 6);
});

test("B20: lint takes the same total, so it does not call the operator's budget a blocker", () => {
  const budgets = [k.budget('metrics', { targetRef: k.refTo(monitor), minAvailable: 5 })];
  const { findings } = ok('lint', { context: k.context({ owners: [monitor, ...shards], budgets }) });
  assert.ok(!findings.some(({ code }) => code === 'budget-never-allows'));
});

test('a workload with no pod stays in the total, from any starting context', async () => {
  const sets = k.range(3).map((i) => k.workload('StatefulSet', `db-${i}`, 1, { app: 'db' }));
  const byLabel = k.budget('db', { ...k.byApp('db'), maxUnavailable: 1 });
  for (const [budget, owners, pods] of [
    [byLabel, sets, sets.slice(0, 2).flatMap((set) => k.podsOf(set))],
    [guard(monitor), [monitor, ...shards], shardPods.slice(0, 4)],
  ]) {
    const [objects, some] = [[budget, ...owners, ...pods], owners.slice(0, -1)];
    for (const start of [{}, { owners: some }, { pods }, { budgets: [budget] }, { pods, owners: some }]) {
      const input = { request: k.deletion(pods[0]), context: { now: k.NOW, ...start } };
      const title = `${budget.metadata.name} from ${Object.keys(start)}`;
      assert.equal((await resolve('admit', input, serving(objects))).reason, 'BudgetExhausted', title);
      const { budgets } = await resolve('reconcile', { context: input.context }, serving(objects));
      assert.equal(budgets[0].status.unavailableAllowed, 0, title);
      // A caller of the bare module who passes both must pass every workload.
      if (start.pods && start.owners) continue;
      assert.equal(plainly('admit', input, objects).reason, 'BudgetExhausted', title);
      assert.equal(plainly('reconcile', { context: start }, objects).budgets[0].status.unavailableAllowed, 0, title);
    }
  }
});

const web = k.workload('Deployment', 'web', 3);
const webSet = k.workload('ReplicaSet', 'web-a', 3, { owner: web });
const placed = { meta: { annotations: { [k.PLACEMENT]: '{"name":"zones","subset":"a"}' } } };
const webPods = k.podsOf(webSet, 3, () => placed);

test('a spread that cannot be fetched does not stop a disruption, and a budget that cannot be does', async () => {
  const failing = (slot) => (need) => {
    if (need.slot === slot) throw new Error(`${slot} are offline`);
    return serving([guard(web), web, webSet, ...webPods])(need);
  };
  for (const request of [k.deletion(webPods[0]), k.eviction(webPods[0])]) {
    const { reason, warnings } = await resolve('admit', { request }, failing('spreads'));
    assert.equal(reason, 'WithinBudget');
    assert.match(warnings[0], /WorkloadSpread shop\/zones did not free the place/);
    await assert.rejects(resolve('admit', { request }, failing('budgets')), /budgets are offline/);
  }
});

test('an invalid PodDisruptionBudget is left to the API server', () => {
  const budgets = [guard(web), k.disruptionBudget('web', { ...k.byApp('web'), minAvailable: 'one' })];
  const context = k.context({ pods: webPods, owners: [web, webSet], budgets });
  assert.equal(ok('admit', { request: k.eviction(webPods[0]), context }).reason, 'WithinBudget');
});

test("a spread with an unreadable filter does not keep other workloads' pods from being placed", () => {
  const other = { targetRef: { ...k.refTo(web), name: 'other' }, targetFilter: { selector: 'x' }, subsets: [] };
  const spreads = [k.spread('a', other), k.spread('zones', { targetRef: k.refTo(web), subsets: [{ name: 'a' }] })];
  const context = k.context({ owners: [web, webSet], spreads });
  assert.equal(ok('admit', { request: k.creation(k.newPod(webSet)), context }).reason, 'Placed');
});

test('an invalid budget that is being deleted can lose its finalizer, and cannot be changed', () => {
  const invalid = (finalizers, maxUnavailable = 'one') =>
    k.budget('web', { ...k.byApp('web'), maxUnavailable }, { meta: { deletionTimestamp: k.NOW, finalizers } });
  const judge = (object) => ok('admit', { request: k.update(invalid(['a']), object), context: k.context() }).allowed;
  assert.deepEqual([judge(invalid([])), judge(invalid([], 'two'))], [true, false]);
});

test('a custom target is not asked for where it cannot matter', () => {
  const misspelt = k.budget('typo', { targetRef: { ...k.refTo(web), kind: 'Deploymnet' }, maxUnavailable: 1 });
  const slots = { pods: [...webPods, ...shardPods], owners: [web, webSet, ...shards] };
  const context = k.context({ ...slots, budgets: [guard(monitor), misspelt] });
  assert.equal(ok('admit', { request: k.deletion(webPods[0]), context }).reason, 'NoBudget');
  assert.equal(answer('admit', { request: k.deletion(shardPods[0]), context }).needs[0].kind, 'Monitor');
});

test('in Kubewarden, a kind that is not granted holds up only the pods that may be its own', () => {
  const { validate } = policy('budget');
  const [cache, typo, queue] = [
    custom('Cache', 'redis', 1),
    custom('Cahce', 'sessions', 1),
    custom('Queue', 'jobs', 1),
  ];
  const [selected, queued] = [k.pod('loose', undefined, { labels: { app: 'redis' } }), k.pod('jobs-0', queue)];
  const lookalike = k.pod('metrics-ui', undefined);
  const pods = [...webPods, ...shardPods, selected, queued, lookalike];
  const objects = [
    web,
    webSet,
    monitor,
    cache,
    queue,
    ...shards,
    ...pods,
    ...[monitor, cache, typo].map((one) => guard(one)),
  ];
  const forbidden = ({ kind }) =>
    /Monitor|Cache|Cahce|Queue/.test(kind) && 'ApiError: it is forbidden: User "x" cannot get';
  const granted = [monitor, cache, typo, queue].map(k.refTo);
  for (const [cluster, code] of [
    [{ objects }, 403],
    [{ objects, granted, failure: forbidden }, 429],
  ]) {
    for (const pod of [webPods[0], queued, lookalike]) {
      const { accepted, warnings } = validate(k.deletion(pod), cluster);
      assert.equal(accepted, true, pod.metadata.name);
      assert.match(warnings.join(), /may not read its target, Monitor metrics/);
    }
    for (const [pod, kind] of [
      [shardPods[0], /Monitor/],
      [selected, /Cache/],
    ]) {
      const refused = validate(k.deletion(pod), cluster);
      assert.deepEqual([refused.accepted, refused.code], [false, code]);
      assert.match(refused.message, kind);
    }
  }
  const outage = ({ kind }) => kind === 'Monitor' && 'ServiceError: client error (Connect)';
  assert.equal(validate(k.deletion(webPods[0]), { objects, granted, failure: outage }).code, 429);
});

test('in Kubewarden, only a 404 shows that a kind is not installed', () => {
  const { validate } = policy('budget');
  const decide = (cause) => {
    const failure = ({ api_version, kind }) =>
      kind === 'PodUnavailableBudget' && `error finding resource ${api_version} / ${kind}${cause}`;
    return validate(k.deletion(webPods[0]), { objects: [web, webSet, ...webPods], failure }).code;
  };
  for (const cause of ['', ': ', ': auth error: Os { code: 2, kind: NotFound }'])
    assert.equal(decide(cause), 429, cause);
  assert.equal(decide(': ApiError: "404 page not found"'), null);
});

test('items without a kind are an error in lint, and resolve takes the kind from their list', async () => {
  const pdb = k.disruptionBudget('web', { ...k.byApp('web'), minAvailable: 3 });
  const stripped = (object) => ({ ...object, apiVersion: undefined, kind: undefined });
  for (const [slots, path] of [
    [{ owners: [stripped(web)], budgets: [pdb] }, 'context.owners[0].kind'],
    [{ owners: [web], budgets: [stripped(pdb)] }, 'context.budgets[0].kind'],
  ]) {
    assert.throws(() => lint({ context: k.context(slots) }), { name: 'InputError', path });
  }
  const lists = ({ kinds }) =>
    kinds.map((kind) => {
      const items = serving([web, pdb])({ kinds: [kind] }).map(stripped);
      return { ...kind, kind: `${kind.kind}List`, metadata: {}, items };
    });
  assert.equal((await resolve('lint', {}, lists)).findings[0].code, 'budget-never-allows');
});

test('resolve refuses the first page of a list', async () => {
  for (const metadata of [{ continue: 'next' }, { _continue: 'next' }]) {
    const request = k.deletion(webPods[0]);
    await assert.rejects(
      resolve('admit', { request }, () => ({ kind: 'List', metadata, items: [] })),
      /only one page/,
    );
  }
});

test('only lint passes over a file that holds no object', () => {
  const content = JSON.stringify([k.node('node-0'), web, webSet, ...webPods]);
  const { context } = readManifests([
    { name: 'cluster.json', content },
    { name: 'budgets.yaml', content: '' },
  ]);
  assert.equal(lint({ context }).findings[0].code, 'workload-without-budget');
  const plan = () => drain({ nodes: ['node-0'], context: { ...context, now: k.NOW } });
  assert.throws(plan, (error) => error instanceof InputError && /budgets.yaml holds no/.test(error.message));
});

test('both spellings of the ignore annotation hide a finding, and neither makes its object invalid', () => {
  for (const key of ['podballast.dev/ignore', 'podballast/ignore']) {
    const more = { meta: { annotations: { [key]: 'no-disruption-budget' } } };
    const [budget, spread] = [
      guard(web, more),
      k.spread('web', { targetRef: k.refTo(web), subsets: [{ name: 'a' }] }, more),
    ];
    const report = ok('lint', { context: k.context({ owners: [web], budgets: [budget], spreads: [spread] }) });
    assert.deepEqual(report, { findings: [], suppressed: 1 }, key);
    for (const object of [budget, spread]) {
      assert.equal(ok('admit', { request: k.creation(object), context: k.context() }).reason, 'Valid');
    }
  }
});
