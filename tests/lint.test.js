import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from 'yaml';
import { ok } from './support/module.js';
import * as k from './support/objects.js';

const fromGit = (object) => ({ ...object, metadata: { ...object.metadata, uid: undefined } });
const report = (slots) => ok('lint', { context: { owners: [], budgets: [], spreads: [], ...slots } });
const codes = (slots) => report(slots).findings.map(({ severity, code }) => `${severity} ${code}`);
const web = (replicas, more) => k.workload('Deployment', 'web', replicas, more);
const native = (spec, name = 'web') =>
  fromGit(k.disruptionBudget(name, { ...k.byApp('web'), unhealthyPodEvictionPolicy: 'AlwaysAllow', ...spec }));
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

const custom = (apiVersion, kind, spec, metadata) => ({
  apiVersion,
  kind,
  metadata: { namespace: 'shop', name: 'other', ...metadata },
  spec,
});

test('a misspelt field or kind is one error, with the nearest spelling', () => {
  const found = (slots) =>
    report({ owners: [web(1)], ...slots }).findings.filter(({ severity }) => severity !== 'note');
  const spread = (subset) => k.spread('zones', { targetRef: k.refTo(web()), subsets: [{ name: 'a', ...subset }] });
  for (const [slots, field, fix] of [
    [{ budgets: [native({ selector: { matchLabel: { app: 'web' } } })] }, 'spec.selector.matchLabel', 'matchLabels'],
    [{ budgets: [native({ maxUnavailble: 1 })] }, 'spec.maxUnavailble', 'maxUnavailable'],
    [
      { budgets: [ours({ targetRef: { ...k.refTo(web()), kind: 'Deploymnet' } })] },
      'spec.targetRef.kind',
      'Deployment',
    ],
    [{ spreads: [spread({ maxReplica: 1 })] }, 'spec.subsets[0].maxReplica', 'maxReplicas'],
    [{ owners: [web(1, { spec: { selector: { matchlabels: {} } } })] }, 'spec.selector.matchlabels', 'matchLabels'],
    [{ objects: [{ ...native({}), kind: 'PodDisruptionBuget' }] }, 'kind', 'PodDisruptionBudget'],
  ]) {
    assert.deepEqual(
      found(slots).map((one) => [one.severity, one.code, one.field, one.fix]),
      [['error', 'unknown-field', field, `write ${fix}`]],
    );
  }
  assert.deepEqual(found({ spreads: [spread({ patch: { spec: { dnsPolicy: 'Default' } } })] }), []);
});

test('a selector one typo from a workload is an error, unless something else may make its pods', () => {
  const severity = (selector, ...more) =>
    report({ owners: [web(3), ...more], budgets: [native({ selector, maxUnavailable: 1 })] }).findings.find(
      ({ code }) => code === 'budget-matches-nothing',
    ).severity;
  const typo = { matchLabels: { app: 'wbe' } };
  for (const selector of [
    typo,
    { matchLabels: { ap: 'web' } },
    { matchExpressions: [{ key: 'app', operator: 'In', values: ['Web'] }] },
  ]) {
    assert.equal(severity(selector), 'error');
  }
  assert.equal(severity({ matchLabels: { app: 'web2' } }), 'warning');
  assert.equal(severity({ matchLabels: { 'statefulset.kubernetes.io/pod-name': 'db-0' } }), 'note');
  const release = (spec, metadata) => custom('helm.toolkit.fluxcd.io/v2', 'HelmRelease', spec, metadata);
  for (const [other, expected] of [
    [release(), 'note'],
    [release({ targetNamespace: 'shop' }, { namespace: 'flux-system' }), 'note'],
    [release({}, { namespace: 'mail' }), 'error'],
    [custom('postgresql.cnpg.io/v1', 'Cluster', { instances: 3 }), 'note'],
    [custom('monitoring.coreos.com/v1', 'ServiceMonitor'), 'error'],
  ]) {
    assert.equal(severity(typo, other), expected, JSON.stringify(other));
  }
});

test('only an operator that the selector names, or that owns the budget, softens a verdict on its size', () => {
  const beside = (name, meta) => {
    const budget = native({ minAvailable: 1 });
    Object.assign(budget.metadata, meta);
    return codes({ owners: [web(1), custom('example.com/v1', 'Store', {}, { name })], budgets: [budget] });
  };
  assert.deepEqual(beside('other'), ['error budget-never-allows']);
  assert.deepEqual(beside('web'), ['note budget-never-allows']);
  assert.deepEqual(beside('other', k.ownedBy(custom('example.com/v1', 'Store'))), ['warning budget-never-allows']);
});

test('budgets on different pods of one workload do not overlap', () => {
  const set = k.workload('StatefulSet', 'web', 4);
  const pods = k.podsOf(set, 4, (i) => ({ labels: { role: i ? 'replica' : 'primary' } }));
  const by = (name, matchLabels) => native({ selector: { matchLabels }, maxUnavailable: 1 }, name);
  const beside = (labels) => codes({ owners: [set], pods, budgets: [by('a', { role: 'primary' }), by('b', labels)] });
  assert.deepEqual(beside({ role: 'replica' }), []);
  assert.deepEqual(beside({ app: 'web' }), ['error budget-overlap', 'error budget-overlap']);
});

test("KEDA's ScaledObject is an autoscaler, and any minimum lifts fewer replicas", () => {
  const keda = (minReplicaCount) => [
    custom('keda.sh/v1alpha1', 'ScaledObject', { scaleTargetRef: { name: 'web' }, minReplicaCount }),
  ];
  const found = (autoscalers, replicas) =>
    report({ owners: [web(replicas)], budgets: [native({ minAvailable: 1 })], autoscalers }).findings;
  for (const minimum of [undefined, 0, 1])
    assert.match(found(keda(minimum), 3)[0].fix, /; or raise its minReplicaCount to 2$/);
  assert.deepEqual([...found(keda(2), 1), ...found(scaler(2), 1)], []);
});

test("a CronJob under an app's budget is reported, and hides nothing about the app", () => {
  const cronJob = custom('batch/v1', 'CronJob', { jobTemplate: { spec: { template: web().spec.template } } });
  const found = (spec) => codes({ owners: [web(2), cronJob], budgets: [native(spec)] });
  assert.deepEqual(found({ maxUnavailable: 1 }), ['warning scale-unknown']);
  assert.deepEqual(found({ minAvailable: 2 }), ['error budget-never-allows', 'warning scale-unknown']);
});

test("a SealedSecret's template has no pods", () => {
  const secret = custom('bitnami.com/v1alpha1', 'SealedSecret', { template: { metadata: { labels: { app: 'web' } } } });
  assert.deepEqual(codes({ owners: [web(1), secret], budgets: [native({ minAvailable: 1 })] }), [
    'error budget-never-allows',
  ]);
});

test('a budget in the wrong namespace is told where its workload is', () => {
  const stray = { ...native({ maxUnavailable: 1 }), metadata: { namespace: 'default', name: 'web' } };
  const [{ severity, fix }] = report({ owners: [web(3)], budgets: [stray] }).findings;
  assert.deepEqual([severity, fix], ['warning', 'if it is meant for Deployment shop/web, put both in one namespace']);
});

test('a single replica that its budget lets go is a note', () => {
  assert.deepEqual(codes({ owners: [web(1)], budgets: [native({ maxUnavailable: 1 })] }), ['note single-replica']);
});

test('a budget with no policy for unhealthy pods is a note, and a warning while it holds one', () => {
  const set = k.workload('StatefulSet', 'web', 3);
  const found = (unready, unhealthyPodEvictionPolicy) =>
    codes({
      owners: [set],
      pods: k.podsOf(set, 3, (i) => ({ ready: i >= unready })),
      budgets: [native({ maxUnavailable: 1, unhealthyPodEvictionPolicy })],
    });
  assert.deepEqual([found(1), found(2)], [['note unhealthy-pods-block'], ['warning unhealthy-pods-block']]);
  assert.deepEqual([...found(2, 'AlwaysAllow'), ...found(2, 'IfHealthyBudget')], []);
});

test('with nodes, placement rules that leave no room to drain or to roll', () => {
  const term = { labelSelector: k.byApp('web').selector, topologyKey: 'host' };
  const apart = (more) => ({
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ ...term, ...more }] } },
  });
  const found = (count, rules, strategy) => {
    const owner = web(3, { spec: { strategy } });
    Object.assign(owner.spec.template.spec, rules);
    const nodes = k.range(count).map((i) => k.node(`node-${i}`, { unschedulable: i === 1 }, { host: `node-${i}` }));
    return codes({ ...healthy, owners: [owner], nodes }).map((code) => code.replace('warning no-room-to-', ''));
  };
  assert.deepEqual(found(3, apart()), ['drain', 'roll']);
  assert.deepEqual(found(3, apart(), { rollingUpdate: { maxUnavailable: 1 } }), ['drain']);
  assert.deepEqual(found(3, apart({ matchLabelKeys: ['pod-template-hash'] })), ['drain']);
  assert.deepEqual(found(3, { containers: [{ ports: [{ containerPort: 80, hostPort: 80 }] }] }), ['drain', 'roll']);
  assert.deepEqual(
    found(3, { topologySpreadConstraints: [{ ...term, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }] }),
    ['drain'],
  );
  assert.deepEqual(found(3, { nodeSelector: { host: 'node-0' } }), ['drain']);
  assert.deepEqual(
    [...found(4, apart()), ...found(0, apart()), ...found(1, {}), ...found(3, { nodeSelector: { pool: 'gpu' } })],
    [],
  );
});
