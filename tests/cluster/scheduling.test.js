// Drains that turn on the scheduler's rules, planned and then carried out by the real kubectl and kube-scheduler.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { controlPlane, manifest, run, until, withKubernetes } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';

const [HOST, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
const labelSelector = { matchLabels: { app: 'web' } };
const containers = [{ name: 'app', image: 'app:1' }];

const oneCpu = { containers: [{ ...containers[0], resources: { requests: { cpu: '1' } } }] };
const onePerNode = {
  affinity: {
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector, topologyKey: HOST }] },
  },
};
const even = (nodeTaintsPolicy) => ({
  topologySpreadConstraints: [
    { maxSkew: 1, topologyKey: HOST, whenUnsatisfiable: 'DoNotSchedule', labelSelector, nodeTaintsPolicy },
  ],
});

/**
 * `nodes` have two CPUs and a zone each, and get the pods. Then `later` more join the first one's zone, and the first
 * `drained` are drained. A budget lets one pod go at a time. `tiedTo` is the label that ties each pod's volume to a node.
 */
const DRAINS = {
  'full-nodes': { nodes: 2, replicas: 4, spec: oneCpu, finishes: false, rule: 'NodeResourcesFit' },
  'full-nodes-and-an-empty-one': { nodes: 2, later: 1, replicas: 4, spec: oneCpu, finishes: true },
  'one-per-node': { nodes: 3, replicas: 3, spec: onePerNode, finishes: true, rule: 'InterPodAffinity' },
  'one-per-node-twice': {
    nodes: 3,
    drained: 2,
    replicas: 3,
    spec: onePerNode,
    finishes: false,
    rule: 'InterPodAffinity',
  },
  'one-per-node-with-room': { nodes: 3, later: 2, drained: 2, replicas: 3, spec: onePerNode, finishes: true },
  'even-over-nodes': { nodes: 2, replicas: 4, spec: even(), finishes: false, rule: 'PodTopologySpread' },
  'even-over-untainted-nodes': { nodes: 2, replicas: 4, spec: even('Honor'), finishes: true },
  'local-disks': { nodes: 2, later: 2, drained: 2, replicas: 2, tiedTo: HOST, finishes: false, rule: 'VolumeBinding' },
  'zonal-disks': { nodes: 2, later: 1, replicas: 2, tiedTo: ZONE, finishes: true },
  'zonal-disks-in-a-lone-node': { nodes: 2, replicas: 2, tiedTo: ZONE, finishes: true, rule: 'VolumeBinding' },
};

const podballast = async (...args) => {
  const { status, stdout, stderr } = await run(`${root}dist/podballast`, [...args, '-o', 'json']);
  assert.ok(status < 2, stderr);
  return JSON.parse(stdout);
};
const has = (type, reason) => (object) =>
  object.status?.conditions?.some(
    (one) => one.type === type && (reason ? one.reason === reason : one.status === 'True'),
  );

function volumeAndClaim(namespace, ordinal, key, value) {
  const [name, claim] = [`${namespace}-${ordinal}`, `data-web-${ordinal}`];
  const shared = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const required = { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }] };
  const volume = { capacity: { storage: '1Gi' }, local: { path: '/mnt/disk' }, nodeAffinity: { required } };
  return [
    {
      kind: 'PersistentVolume',
      metadata: { name },
      spec: { ...shared, ...volume, claimRef: { namespace, name: claim } },
    },
    {
      kind: 'PersistentVolumeClaim',
      metadata: { namespace, name: claim },
      spec: { ...shared, volumeName: name, resources: { requests: { storage: '1Gi' } } },
    },
  ].map((object) => ({ apiVersion: 'v1', ...object }));
}

describe('on a real control plane', { ...withKubernetes, concurrency: 16 }, () => {
  let cluster;
  before(async () => {
    cluster = await controlPlane();
    await cluster.installKruiseDefinitions();
  });
  after(() => cluster.stop());

  /** Each test has a namespace and a pool of nodes of its own, so that they can run side by side. */
  async function addNode(pool, index, zone = index) {
    const [name, capacity] = [`${pool}-${index}`, { cpu: '2', memory: '8Gi', pods: '100' }];
    const labels = { pool, [HOST]: name, [ZONE]: `${pool}-zone-${zone}` };
    const status = { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] };
    await cluster.must('POST', '/api/v1/nodes', { metadata: { name, labels }, status });
    return labels;
  }

  async function define(group, kind) {
    const [plural, schema] = [
      `${kind.toLowerCase()}s`,
      { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
    ];
    const versions = [{ name: 'v1alpha1', served: true, storage: true, schema: { openAPIV3Schema: schema } }];
    await cluster.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
    });
    await cluster.kubectl(['wait', '--for', 'condition=Established', `crd/${plural}.${group}`]);
    return (namespace, spec) =>
      cluster.must('POST', `/apis/${group}/v1alpha1/namespaces/${namespace}/${plural}`, {
        apiVersion: `${group}/v1alpha1`,
        kind,
        metadata: { name: 'web' },
        spec,
      });
  }

  async function addPods(namespace, owner, count) {
    for (const index of k.range(count))
      await cluster.must('POST', `/api/v1/namespaces/${namespace}/pods`, {
        metadata: { name: `web-${index}`, labels: { app: 'web' }, ...k.ownedBy(owner) },
        spec: { nodeName: `${namespace}-0`, containers },
      });
    await until('the pods', async () => (await cluster.pods(namespace)).every(has('Ready')));
  }

  for (const [pool, { nodes, later = 0, drained = 1, replicas, spec, tiedTo, finishes, rule }] of Object.entries(
    DRAINS,
  )) {
    test(`${pool}: the plan says what happens`, async () => {
      await cluster.namespace(pool);
      for (const index of k.range(nodes)) {
        const labels = await addNode(pool, index);
        if (tiedTo) await cluster.apply(...volumeAndClaim(pool, index, tiedTo, labels[tiedTo]));
      }
      const template = { metadata: { labels: { app: 'web' } }, spec: { containers, nodeSelector: { pool }, ...spec } };
      const volumeClaimTemplates = tiedTo && [{ metadata: { name: 'data' }, spec: volumeAndClaim(pool, 0)[1].spec }];
      const kind = tiedTo ? 'StatefulSet' : 'Deployment';
      await cluster.deploy(pool, k.workload(kind, 'web', replicas, { spec: { template, volumeClaimTemplates } }));
      await cluster.apply(manifest(pool, k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable: 1 })));
      for (const index of k.range(later)) await addNode(pool, nodes + index, 0);

      const names = k.range(drained).map((index) => `${pool}-${index}`);
      const plan = await podballast('drain', ...names);
      const told = JSON.stringify(plan);
      assert.equal(plan.outcome, finishes ? 'Finishes' : 'Never', told);
      const stranded = plan.stranded.map(({ workload, certain }) => [workload.namespace, workload.name, certain]);
      assert.deepEqual(stranded, rule ? [[pool, 'web', true]] : [], told);
      if (!finishes) assert.match(plan.blockers.find(({ reason }) => reason === 'NoReplacement').message, RegExp(rule));

      // kubectl retries every 5 s, so a blocked drain is tried four times.
      const { status, stderr } = await cluster.kubectl(['drain', ...names, `--timeout=${finishes ? 120 : 18}s`]);
      assert.equal(status === 0, finishes, `${told}\n${stderr}`);
      if (!rule) return cluster.settled(pool, { kind, metadata: { name: 'web' } });
      const pending = await until('an unschedulable pod', async () =>
        (await cluster.pods(pool)).find(has('PodScheduled', 'Unschedulable')),
      );
      const fit = await podballast('fit', pending.metadata.name, '-n', pool);
      assert.deepEqual(fit.nodes, []);
      assert.ok(fit.refused[rule] > 0, fit.message);
    });
  }

  test("kubectl evicts an Advanced DaemonSet's pod as it does any other, with no flag", async () => {
    const namespace = 'advanced-daemon-set';
    await Promise.all([cluster.namespace(namespace), addNode(namespace, 0)]);
    await addPods(namespace, await (await define('apps.kruise.io', 'DaemonSet'))(namespace, k.byApp('web')), 1);
    const plan = await podballast('drain', `${namespace}-0`);
    const { status, stderr } = await cluster.kubectl(['drain', `${namespace}-0`, '--timeout=60s']);
    assert.deepEqual([status, await cluster.pods(namespace)], [0, []], stderr);
    assert.deepEqual(
      [plan.outcome, plan.flags, plan.waves.flat().map(({ name }) => name)],
      ['Finishes', [], ['web-0']],
    );
  });

  test('a PodDisruptionBudget cannot count a kind that has replicas but no /scale', async () => {
    const namespace = 'no-scale';
    await Promise.all([cluster.namespace(namespace), addNode(namespace, 0)]);
    await addPods(namespace, await (await define('games.example', 'Fleet'))(namespace, { replicas: 2 }), 2);
    await cluster.apply(manifest(namespace, k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable: 1 })));
    const budget = () => cluster.must('GET', `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets/web`);
    await until('the controller to give up', async () => has('DisruptionAllowed', 'SyncFailed')(await budget()));
    const [pod] = await cluster.pods(namespace);
    assert.equal((await cluster.evict(pod, '?dryRun=All')).code, 429);
    assert.equal((await podballast('can-i', 'evict', 'web-0', '-n', namespace)).allowed, false);
    assert.equal((await podballast('status', '-n', namespace)).budgets[0].status.disruptionsAllowed, 0);
    assert.notEqual((await podballast('drain', `${namespace}-0`)).outcome, 'Finishes');
  });

  test('a PodUnavailableBudget counts only where a webhook enforces it', async () => {
    const namespace = 'unenforced';
    await Promise.all([cluster.namespace(namespace), addNode(namespace, 0)]);
    const template = { metadata: { labels: { app: 'web' } }, spec: { containers, nodeSelector: { pool: namespace } } };
    await cluster.deploy(namespace, k.workload('StatefulSet', 'web', 2, { spec: { template } }));
    await cluster.apply(manifest(namespace, k.budget('web', { ...k.byApp('web'), maxUnavailable: 0 })));
    await addNode(namespace, 1);
    const answers = async () => {
      const [decision, plan, status] = await Promise.all([
        podballast('can-i', 'evict', 'web-0', '-n', namespace),
        podballast('drain', `${namespace}-0`),
        run(`${root}dist/podballast`, ['status', '-n', namespace]),
      ]);
      const warned = [decision, plan, status].map((answer) => /nothing enforces/.test(JSON.stringify(answer)));
      return [decision.allowed, plan.outcome, ...warned];
    };
    assert.equal((await cluster.evict((await cluster.pods(namespace))[0], '?dryRun=All')).code, 201);
    assert.deepEqual(await answers(), [true, 'Finishes', true, true, true]);

    // No pod of this namespace is evicted from here on, so the webhook is never called.
    await cluster.apply({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'podballast' },
      webhooks: [
        {
          name: 'disruption.podballast.dev',
          clientConfig: { url: 'https://127.0.0.1:1/validate' },
          rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods/eviction'] }],
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
        },
      ],
    });
    assert.deepEqual(await answers(), [false, 'Never', false, false, false]);
  });
});
