// `podballast.dev/surge` in the module: when a refusal asks for a replacement, and what the other operations make of it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ok } from './support/module.js';
import * as k from './support/objects.js';
import { policy } from './support/wapc.js';

const ON = k.options({ surge: 'true' });
const roomy = (name) => ({ ...k.node(name), status: { allocatable: { cpu: '4', memory: '4Gi', pods: '10' } } });

/** A Deployment on node-0 under a budget that never has a slot. */
function world({
  replicas = 1,
  kind = 'Deployment',
  spec,
  volumes,
  budget = k.budget,
  limit = { maxUnavailable: 0 },
  on = ON,
  pod,
  ...slots
} = {}) {
  const web = k.workload(kind, 'web', replicas, { spec });
  web.spec.template.spec.volumes = volumes;
  const set = kind === 'Deployment' ? k.workload('ReplicaSet', 'web-a', replicas, { owner: web }) : undefined;
  const pods = k.podsOf(set ?? web, replicas, (index) => ({ spec: { volumes }, ...pod?.(index) }));
  const budgets = [budget('web', { ...k.byApp('web'), ...limit }, on)];
  const rest = { claims: [], volumes: [], namespaces: [], autoscalers: [], nodes: [roomy('node-0'), roomy('node-1')] };
  return k.context({ pods, owners: [web, set].filter(Boolean), budgets, ...rest, ...slots });
}
const evict = (context, { settings, ...more } = {}) =>
  ok('admit', { request: k.eviction(context.pods[0], more), context, settings });
const plan = (context, options) => ok('drain', { context, nodes: ['node-0'], options });
const claim = (accessModes, volumeName) => ({
  kind: 'PersistentVolumeClaim',
  metadata: { namespace: 'shop', name: 'data' },
  spec: { accessModes, volumeName },
});
const MOUNTED = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];

for (const budget of [k.budget, k.disruptionBudget]) {
  const { kind } = budget('', {});
  test(`under a ${kind}, a refusal asks for the replacement, and a dry run does not`, () => {
    for (const limit of [{ minAvailable: 1 }, { minAvailable: '100%' }, { maxUnavailable: 0 }]) {
      const context = world({ budget, limit, volumes: [{ name: 'scratch', emptyDir: {} }] });
      const { code, reason, effects } = evict(context);
      assert.deepEqual(
        [code, reason, effects.map(({ action }) => action)],
        [429, 'WaitingForReplacement', ['annotate']],
      );
      assert.deepEqual(
        [evict(context, { dryRun: true }).reason, evict(context, { dryRun: true }).effects],
        [reason, []],
      );
      assert.deepEqual([plan(context).outcome, plan(context).downtime], ['Finishes', []]);
    }
  });

  test(`under a ${kind}, nothing is started where one more pod would not help, or a slot will come by itself`, () => {
    const second = (index) => ({ ready: index !== 1 });
    for (const options of [
      { limit: { minAvailable: 2 } },
      { replicas: 2, pod: second },
      { replicas: 2, pod: second, limit: { maxUnavailable: 1 } },
    ])
      assert.deepEqual(evict(world({ budget, ...options })).effects, []);
    assert.equal(
      plan(world({ budget, replicas: 2, pod: (index) => ({ ...second(index), node: `node-${index}` }) })).outcome,
      'Waits',
    );
  });
}

test('where two pods must not or cannot run, the refusal and the plan say why', () => {
  const local = { kind: 'PersistentVolume', metadata: { name: 'disk' }, spec: { local: { path: '/data' } } };
  for (const [options, why] of [
    [{ spec: { strategy: { type: 'Recreate' } } }, /strategy Recreate/],
    [{ kind: 'StatefulSet' }, /belongs to a StatefulSet/],
    [{ kind: 'CloneSet' }, /maxUnavailable: 0 and a maxSurge/],
    [{ volumes: [{ name: 'data', hostPath: { path: '/data' } }] }, /hostPath volume/],
    [{ volumes: MOUNTED, claims: [claim(['ReadWriteOnce'])] }, /data is ReadWriteOnce/],
    [{ volumes: MOUNTED, claims: [claim(['ReadWriteOncePod'])] }, /data is ReadWriteOncePod/],
    [
      { limit: { selector: undefined, targetRef: k.refTo(k.workload('ReplicaSet', 'web-a')), maxUnavailable: 0 } },
      /leave its ReplicaSet/,
    ],
  ]) {
    const { code, message, effects } = evict(world(options));
    assert.deepEqual([code, effects], [429, []]);
    assert.match(message, why);
    assert.match(plan(world(options)).blockers[0].message, why);
  }
  const shared = world({ volumes: MOUNTED, claims: [claim(['ReadWriteMany'], 'disk')] });
  assert.equal(evict(shared).effects.length, 1);
  assert.match(evict({ ...shared, volumes: [local] }).message, /bound to a local volume/);
  assert.equal(plan({ ...shared, claims: [] }).outcome, 'Depends');
});

test('a CloneSet is told by its own label, which then needs no slot', () => {
  const updateStrategy = { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } };
  const context = world({ kind: 'CloneSet', spec: { updateStrategy } });
  const [before] = context.pods;
  context.pods = [{ ...before, metadata: { ...before.metadata, annotations: evict(context).effects[0].annotations } }];
  const { labels } = ok('reconcile', { context }).effects.find(({ target }) => target.kind === 'Pod');
  assert.equal(labels['apps.kruise.io/specified-delete'], 'true');
  const request = k.update(before, { ...before, metadata: { ...before.metadata, labels: { app: 'web', ...labels } } });
  assert.equal(ok('admit', { request, context }).allowed, true);
  assert.equal(ok('admit', { request, context: world({ kind: 'CloneSet' }) }).code, 429);
});

test('a host that cannot write says so, and a bad value is refused', () => {
  assert.match(
    evict({ ...world(), pod: world().pods[0] }, { settings: { readOnly: true } }).message,
    /surge has no effect here/,
  );
  assert.equal(policy('budget').invoke('validate_settings', { budgets: world().budgets }).valid, true);
  const [bad] = world({ on: k.options({ surge: 'yes' }) }).budgets;
  assert.equal(ok('admit', { request: k.creation(bad), context: k.context() }).code, 422);
});

test('a plan replaces pods up to maxSurge at a time, and keeps the pod if its replacement has no node', () => {
  const waves = (maxSurge) =>
    plan(world({ replicas: 4, spec: { strategy: { rollingUpdate: { maxSurge } } } })).waves.length;
  assert.ok(waves(0) === 4 && waves(4) < 4);
  const { outcome, blockers, stranded, downtime } = plan(world({ nodes: [roomy('node-0')] }));
  assert.deepEqual([outcome, blockers[0].reason, stranded, downtime], ['Never', 'NoReplacement', [], []]);
});

test('it is the first fix where it would work, and Karpenter needs the PodUnavailableBudget', () => {
  assert.match(
    plan(world({ on: {} })).blockers[0].fix,
    /^with podballast's webhook, annotate the budget podballast.dev\/surge/,
  );
  assert.doesNotMatch(plan(world({ on: {}, kind: 'StatefulSet' })).blockers[0].fix, /surge/);
  assert.equal(plan(world(), { tool: 'karpenter' }).outcome, 'Finishes');
  assert.match(
    plan(world({ budget: k.disruptionBudget }), { tool: 'karpenter' }).blockers[0].message,
    /use a PodUnavailableBudget/,
  );
});

test('lint offers it, and accepts a budget with no slot only where it can work', () => {
  const found = (options) => {
    const { findings } = ok('lint', { context: { ...world(options), pods: undefined, nodes: undefined } });
    return findings.filter(({ code }) => code !== 'unhealthy-pods-block');
  };
  const codes = (options) => found(options).map(({ code, severity }) => `${severity} ${code}`);
  assert.deepEqual([codes(), codes({ budget: k.disruptionBudget })], [[], []]);
  assert.match(found({ on: {} })[0].fix, /^with podballast's webhook, annotate/);
  assert.doesNotMatch(found({ on: {}, spec: { strategy: { type: 'Recreate' } } })[0].fix, /surge/);
  assert.match(found({ spec: { strategy: { type: 'Recreate' } } })[0].message, /no replacement .* Recreate/);
  assert.match(found({ limit: { minAvailable: 2 } })[0].message, /one more pod would not give it a slot/);
  assert.deepEqual(codes({ volumes: MOUNTED, claims: [claim(['ReadWriteOnce'])] }), ['error budget-never-allows']);
  assert.deepEqual(codes({ volumes: MOUNTED }), ['note budget-never-allows']);
  assert.ok(codes({ budget: k.disruptionBudget, on: k.options({ surge: 'yes' }) }).includes('error invalid-object'));
});
