import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from 'yaml';
import { ok } from './support/module.js';
import * as k from './support/objects.js';

const fromGit = (object) => ({ ...object, metadata: { ...object.metadata, uid: undefined } });
const report = (slots) => ok('lint', { context: { owners: [], budgets: [], spreads: [], ...slots } });
const codes = (slots) => report(slots).findings.map(({ severity, code }) => `${severity} ${code}`);
const web = (replicas, more) => k.workload('Deployment', 'web', replicas, more);
const native = (spec, name = 'web') => fromGit(k.disruptionBudget(name, { ...k.byApp('web'), ...spec }));
const ours = (spec, name = 'web') => fromGit(k.budget(name, { targetRef: k.refTo(web()), ...spec }));
const scaler = (minReplicas) => [k.autoscaler('web', { scaleTargetRef: k.refTo(web()), minReplicas, maxReplicas: 10 })];
const healthy = { owners: [web(3)], budgets: [native({ maxUnavailable: 1 }), ours({ maxUnavailable: 1 })] };

test('a healthy set of manifests gives nothing', () => {
  assert.deepEqual(codes(healthy), []);
  assert.deepEqual(
    codes({
      ...healthy,
      owners: [web(), k.workload('DaemonSet', 'logs'), k.workload('Job', 'migrate')],
      autoscalers: scaler(3),
    }),
    [],
  );
});

test('a budget that matches nothing is an error only where the input shows everything', () => {
  const typo = k.disruptionBudget('web', { ...k.byApp('wbe'), minAvailable: 1 });
  assert.deepEqual(codes({ budgets: [fromGit(typo)] }), ['warning budget-matches-nothing']);
  assert.deepEqual(codes({ budgets: [typo], pods: [k.pod('other')] }), ['error budget-matches-nothing']);
});

test('a budget that never allows comes with the smallest fix', () => {
  const { findings } = report({ owners: [web(3)], budgets: [native({ minAvailable: '70%' })] });
  assert.deepEqual(
    findings.map(({ severity, code, field }) => [severity, code, field]),
    [['error', 'budget-never-allows', 'spec.minAvailable']],
  );
  assert.match(findings[0].fix, /scale Deployment web to 4 replicas/);
  assert.deepEqual(
    codes({ owners: [web()], budgets: [native({ minAvailable: 1 })] }),
    ['warning budget-never-allows'],
    'something else may scale it',
  );
  assert.deepEqual(codes({ owners: [web()], budgets: [native({ maxUnavailable: 0 })] }), ['error budget-never-allows']);
});

test("an autoscaler's minimum stands in for replicas, and is blamed when it blocks", () => {
  const budgets = [native({ minAvailable: 2 })];
  assert.deepEqual(codes({ owners: [web()], budgets, autoscalers: scaler(3) }), []);
  for (const owners of [[web()], [web(5)]])
    assert.deepEqual(codes({ owners, budgets, autoscalers: scaler(2) }), ['error autoscaler-minimum-blocks']);
});

test('budgets that allow everything, overlap, or lack a scale', () => {
  assert.deepEqual(codes({ owners: [web(3)], budgets: [native({ maxUnavailable: '100%' })] }), [
    'warning budget-allows-everything',
  ]);
  assert.deepEqual(
    codes({ owners: [web(3)], budgets: [native({ maxUnavailable: 1 }), native({ minAvailable: 1 }, 'two')] }),
    ['error budget-overlap', 'error budget-overlap'],
  );
  assert.deepEqual(codes({ owners: [k.workload('Job', 'web')], budgets: [native({ maxUnavailable: 1 })] }), [
    'warning scale-unknown',
  ]);
});

test("a budget that blocks or slows its workload's own update", () => {
  const rolling = (replicas, rollingUpdate) => [web(replicas, { spec: { strategy: { rollingUpdate } } })];
  const updates = (slots) => codes(slots).filter((code) => code.endsWith('-update'));
  assert.deepEqual(
    updates({ owners: rolling(3, { maxSurge: 0, maxUnavailable: 1 }), budgets: [ours({ maxUnavailable: 0 })] }),
    ['error budget-blocks-update'],
  );
  assert.deepEqual(updates({ owners: rolling(3, { maxSurge: 1 }), budgets: [ours({ maxUnavailable: 0 })] }), []);
  assert.deepEqual(updates({ owners: rolling(9, { maxUnavailable: 3 }), budgets: [ours({ maxUnavailable: 1 })] }), [
    'note budget-slows-update',
  ]);
});

test('the PodDisruptionBudget that lint offers clears its finding', () => {
  const lone = { owners: [web(3)], budgets: [ours({ maxUnavailable: '20%' })] };
  const [{ code, manifest }] = report(lone).findings;
  assert.equal(code, 'no-disruption-budget');
  assert.deepEqual(codes({ ...lone, budgets: [...lone.budgets, parse(manifest)] }), []);
});

test('a workload with no budget is reported once, and can suppress that', () => {
  const owners = [web(3), k.workload('ReplicaSet', 'web-a', 3, { owner: web(3) })];
  assert.deepEqual(codes({ owners }), ['warning workload-without-budget']);
  const quiet = web(3, {
    meta: { annotations: { 'podballast.dev/ignore': 'scale-unknown, workload-without-budget' } },
  });
  assert.deepEqual(report({ owners: [quiet] }), { findings: [], suppressed: 1 });
});

test('a spread whose caps cannot hold the replicas', () => {
  const capped = (maxReplicas) => [
    k.spread('zones', {
      targetRef: k.refTo(web()),
      subsets: [
        { name: 'a', maxReplicas: 1 },
        { name: 'b', maxReplicas },
      ],
    }),
  ];
  assert.deepEqual(codes({ ...healthy, spreads: capped(1) }), ['error spread-too-small']);
  assert.deepEqual(codes({ ...healthy, spreads: capped(2) }), []);
  assert.deepEqual(codes({ ...healthy, spreads: capped(2), autoscalers: scaler(3) }), ['warning spread-too-small']);
});

test("a misspelt protection label, but not another project's", () => {
  const found = (metadata) =>
    codes({ objects: [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', ...metadata } }] }).join();
  const label = 'policy.kruise.io/delete-protection';
  for (const metadata of [
    { labels: { 'policy.kruise.io/deletion-protection': 'Always' } },
    { labels: { 'policy.kruse.io/delete-protection': 'Always' } },
    { annotations: { [label]: 'Always' } },
    { labels: { [label]: 'true' } },
  ]) {
    assert.equal(found(metadata), 'error protection-misspelt');
  }
  assert.equal(found({ labels: { [label]: 'always' } }), 'warning protection-misspelt');
  assert.equal(
    found({ labels: { [label]: 'Always' } }) + found({ labels: { 'example.com/deletion-protection': 'on' } }),
    '',
  );
});

test('an invalid object is a finding, and hides no other', () => {
  const set = k.workload('CloneSet', 'game', 0, { spec: { updateStrategy: { rollingUpdate: { partition: 'half' } } } });
  const { findings } = report({
    owners: [web(3), set],
    budgets: [ours({ maxUnavailable: true })],
    spreads: [k.spread('zones', { targetRef: k.refTo(web()) })],
  });
  assert.deepEqual(
    findings.map(({ code, field }) => `${code} ${field}`),
    [
      'invalid-object spec.updateStrategy.rollingUpdate.partition',
      'invalid-object spec.maxUnavailable',
      'invalid-object spec.subsets',
      'workload-without-budget spec.replicas',
    ],
  );
});
