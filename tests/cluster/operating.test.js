// What someone who runs `podballast serve` sees of it: metrics, Events and `doctor`, and what still works while it is down.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlane, manifest, until } from '../support/control-plane.js';
import { ok } from '../support/module.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, install, podballast, render, withHelm } from '../support/webhook.js';

const OURS = `${CONFIGURATIONS}/validatingwebhookconfigurations/podballast`;
const PROTECTED = { 'policy.kruise.io/delete-protection': 'Always' };

describe('operating podballast serve', withHelm, () => {
  let cluster, webhook, replica;
  const web = k.workload('Deployment', 'web', 3);
  const ofBudget = (series) =>
    replica.metric(`budget_${series}{kind="PodUnavailableBudget",namespace="shop",name="web"}`);
  const events = async (reason) =>
    (await cluster.must('GET', `/api/v1/namespaces/shop/events?fieldSelector=reason=${reason}`)).items;
  async function doctor() {
    const { status, stdout, stderr } = await podballast('doctor', '-o', 'json');
    assert.equal(stderr, '');
    const { checks, objects } = JSON.parse(stdout);
    const faults = checks.filter(({ outcome }) => outcome !== 'Ok').map(({ check, message }) => `${check}: ${message}`);
    const of = (kind, namespace = 'shop') => objects.find((one) => one.kind === kind && one.namespace === namespace);
    return { status, stdout, faults, of };
  }
  before(async () => {
    cluster = await controlPlane();
    await cluster.defineKind('CloneSet', { apiVersion: 'apps.kruise.io/v1beta1', hasScale: false });
    webhook = await install(cluster);
    replica = await webhook.start();
    await cluster.namespace('shop');
    await cluster.apply(
      manifest('shop', k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 1 })),
      manifest('shop', k.spread('web', { targetRef: k.refTo(web), subsets: [{ name: 'a "b"', maxReplicas: 2 }] })),
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'shop', name: 'kept', labels: PROTECTED } },
    );
    await webhook.guards('shop');
    await cluster.deploy('shop', web);
  });
  after(async () => {
    await webhook?.uninstall();
    await cluster.stop();
  });

  test('metrics and one Event say which budget is blocking, and which spread is full', async () => {
    await until('a slot', () => ofBudget('slots'));
    await cluster.hold('shop');
    const [first, second] = await cluster.pods('shop');
    const codes = [];
    for (const pod of [first, second, second, second]) codes.push((await cluster.evict(pod)).code);
    assert.deepEqual([...codes, (await cluster.evict(second, '?dryRun=All')).code], [201, 429, 429, 429, 429]);
    await until('the time to pass', async () => (await ofBudget('blocked_seconds')) >= 2);
    const series = ['slots', 'available_pods', 'desired_pods', 'refusals_total'];
    assert.deepEqual(await Promise.all(series.map(ofBudget)), [0, 2, 2, 3]);
    const [refusal, ...more] = await events('DisruptionRefused');
    assert.deepEqual(
      [refusal.involvedObject.kind, refusal.involvedObject.name, more],
      ['PodUnavailableBudget', 'web', []],
    );
    assert.match(refusal.message, /has no slot left.*asked by admin/);
    await cluster.hold('shop', false);
    await until(
      'the slot to come back',
      async () => (await ofBudget('slots')) === 1 && (await ofBudget('blocked_seconds')) === 0,
    );
    // The pod that found no room is adopted once it has a node.
    assert.equal(await replica.metric('spread_subset_pods{namespace="shop",name="web",subset="a \\"b\\""}'), 3);
    assert.ok((await replica.metric('spread_unplaced_pods_total{namespace="shop"')) >= 1);
    assert.equal((await events('PodUnplaced')).length, 1);
  });

  test('the alerts and the dashboard are off unless asked for, and use metrics that exist', async () => {
    const asked = render({ monitoring: { serviceMonitor: true, alerts: true, dashboard: true } }).map((one) =>
      JSON.stringify(one),
    );
    const added = asked
      .filter((one) => !render().some((other) => JSON.stringify(other) === one))
      .map((one) => JSON.parse(one));
    assert.deepEqual(added.map(({ kind }) => kind).sort(), ['ConfigMap', 'PrometheusRule', 'ServiceMonitor']);
    assert.ok(
      JSON.parse(added.find(({ data }) => data).data['podballast.json']).panels.every(({ gridPos }) => gridPos.y >= 0),
    );
    const served = await (await replica.get('/metrics')).text();
    const used = new Set(JSON.stringify(added).match(/podballast_\w+/g));
    assert.deepEqual(
      [used.size > 10, [...used].filter((name) => !new RegExp(`^${name}[{ ]`, 'm').test(served))],
      [true, []],
    );
  });

  test('series are bounded, go first to what blocks, and end with their objects', async () => {
    const subsets = k.range(1100).map((index) => ({ name: `s${index}`, maxReplicas: 1 }));
    const large = manifest(
      'shop',
      k.spread('large', { targetRef: k.refTo(k.workload('Deployment', 'large')), subsets }),
    );
    await cluster.must('POST', '/apis/apps.kruise.io/v1beta1/namespaces/shop/workloadspreads', large);
    await until('its status', async () => (await replica.metric('unreported_objects')) === 102);
    assert.equal(await ofBudget('refusals_total'), 3);
    await cluster.kubectl(['delete', 'workloadspread', '-n', 'shop', 'large']);
    await until('its series to go', async () => !(await (await replica.get('/metrics')).text()).includes('"large"'));
  });

  test("a protected object's refusal has Kruise's words, and says what deleting its namespace would do", async () => {
    const { body } = await cluster.call('DELETE', '/api/v1/namespaces/shop/configmaps/kept');
    assert.match(body.message, /forbidden by ResourcesProtectionDeletion.*namespace shop.*stalls/);
  });

  test('doctor names who enforces each object', async () => {
    const { status, faults, of, stdout } = await doctor();
    assert.deepEqual([status, faults], [0, []], stdout);
    for (const kind of ['PodUnavailableBudget', 'WorkloadSpread', 'ConfigMap'])
      assert.deepEqual(of(kind).enforcedBy, ['podballast']);
    assert.match(of('ConfigMap').notes[0], /Unless namespace shop has the label too/);
    assert.match((await podballast('doctor')).stdout, /^shop +PodUnavailableBudget +web +ok +podballast$/m);
  });

  test('doctor finds a budget that is out of reach, and a Kubewarden policy that only monitors it', async () => {
    await cluster.apply(manifest('kube-system', k.budget('web', { ...k.byApp('web'), maxUnavailable: 1 })));
    const unreached = await doctor();
    assert.equal(unreached.status, 1);
    assert.match(`${unreached.of('PodUnavailableBudget', 'kube-system').notes}`, /does not reach.*nothing enforces it/);

    const type = { apiVersion: 'policies.kubewarden.io/v1', kind: 'ClusterAdmissionPolicy' };
    await cluster.defineKind(type.kind, { ...type, scope: 'Cluster', hasScale: false });
    await cluster.apply({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'clusterwide-podballast-budget' },
      webhooks: [
        {
          name: 'clusterwide-podballast-budget.kubewarden.admission',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { service: { namespace: 'kubewarden', name: 'policy-server' } },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'kube-system' } },
          rules: [{ operations: ['CREATE'], resources: ['pods/eviction'], apiGroups: [''], apiVersions: ['v1'] }],
        },
      ],
    });
    for (const [mode, expected] of [
      ['monitor', []],
      ['protect', ['Kubewarden']],
    ]) {
      const policy = { spec: { mode }, status: { policyStatus: 'active' }, metadata: { name: 'podballast-budget' } };
      await cluster.apply({ ...type, ...policy });
      assert.deepEqual((await doctor()).of('PodUnavailableBudget', 'kube-system').enforcedBy, expected);
    }
  });

  test('doctor finds a missing right, and a certificate that is not trusted', async () => {
    const role = '/apis/rbac.authorization.k8s.io/v1/clusterroles/podballast';
    const { rules } = await cluster.must('GET', role);
    await cluster.must('PATCH', role, {
      rules: rules.filter(({ resources }) => !resources.includes('workloadspreads/status')),
    });
    assert.match(`${(await doctor()).faults}`, /^rights: .* may not patch workloadspreads\/status of apps.kruise.io$/);
    await cluster.must('PATCH', role, { rules });

    const { webhooks } = await cluster.must('GET', OURS);
    const trust = (caBundle) =>
      cluster.kubectl([
        'patch',
        'validatingwebhookconfiguration',
        'podballast',
        '-p',
        JSON.stringify({ webhooks: webhooks.map(({ name }) => ({ name, clientConfig: { caBundle } })) }),
      ]);
    await trust(null);
    await sleep(500);
    const { faults, stdout } = await doctor();
    assert.match(`${faults}`, /^certificate: .*x509/);
    assert.ok(!stdout.includes('/validate/'), 'the secret is not shown');
    await trust(webhooks[0].clientConfig.caBundle);
    await sleep(500);
  });

  /** A CloneSet's ready pods with Kruise's gates, in an old revision. */
  async function cloneSet(name, replicas) {
    const path = '/apis/apps.kruise.io/v1beta1/namespaces/shop/clonesets';
    const owner = await cluster.must('POST', path, manifest('shop', k.workload('CloneSet', name, replicas)));
    await cluster.must('PATCH', `${path}/${name}`, { status: { updateRevision: `${name}-new` } });
    await cluster.apply(manifest('shop', k.budget(name, { targetRef: k.refTo(owner), maxUnavailable: 1 })));
    const gates = ['InPlaceUpdateReady', 'KruisePodReady'];
    const spec = { ...k.pod().spec, readinessGates: gates.map((conditionType) => ({ conditionType })) };
    for (const index of k.range(replicas)) {
      const labels = { app: name, 'controller-revision-hash': `${name}-old` };
      await cluster.must('POST', '/api/v1/namespaces/shop/pods', {
        metadata: { name: `${name}-${index}`, labels, ...k.ownedBy(owner) },
        spec,
      });
      await patchPod(`${name}-${index}`, { status: { conditions: gates.map((type) => ({ type, status: 'True' })) } });
    }
    await cluster.kubectl(['wait', '-n', 'shop', '--for', 'condition=Ready', 'pod', '-l', `app=${name}`]);
  }
  const patchPod = (name, patch, ...flags) =>
    cluster.kubectl([
      'patch',
      'pod',
      '-n',
      'shop',
      name,
      '-p',
      JSON.stringify(patch),
      ...(patch.status ? ['--subresource=status'] : []),
      ...flags,
    ]);
  const gate = (status, type = 'InPlaceUpdateReady') => ({ status: { conditions: [{ type, status }] } });

  test("an in-place update's first write needs a slot, and the controller is told when there is one again", async () => {
    await cloneSet('game', 3);
    await until('a slot', async () => (await patchPod('game-2', gate('False'))).status === 0, 15);
    assert.match((await patchPod('game-1', gate('False'))).stderr, /game-1 cannot be updated: .* has no slot left/);
    const told = async () =>
      (await cluster.pods('shop')).flatMap(
        ({ metadata }) => metadata.annotations?.['podballast.dev/slot-freed-at'] ?? [],
      );
    const before = `${await told()}`;
    await patchPod('game-2', gate('True'));
    await until('a pod to be annotated', async () => `${await told()}` !== before, 20);
    assert.equal((await patchPod('game-1', gate('False'), '--dry-run=server')).stderr, '');
  });

  test('while it is down, exactly the updates that the rules would judge are refused', async () => {
    await webhook.stopAll();
    const old = await cluster.must('GET', '/api/v1/namespaces/shop/pods/game-0');
    const [label, annotate] = ['labels', 'annotations'].map((map) => (key, value = 'true') => ({
      metadata: { [map]: { [key]: value } },
    }));
    for (const [patch, isJudged] of [
      [label('team'), false],
      [annotate('prometheus.io/scrape'), false],
      [annotate('controller.kubernetes.io/pod-deletion-cost', '5'), false],
      [gate('False', 'Ready'), false],
      [label('unavailable-pod.kruise.io/drill'), true],
      [label('apps.kruise.io/specified-delete'), true],
      [annotate('apps.kruise.io/inplace-update-grace'), true],
      [annotate('inplace-update-grace'), true],
      [annotate('apps.kruise.io/inplace-update-state', '{"nextContainerImages":{"app":"app:2"}}'), true],
      [{ spec: { containers: [{ name: 'app', image: 'app:2' }] } }, true],
      [gate('False'), true],
      [gate('False', 'KruisePodReady'), true],
    ]) {
      const text = JSON.stringify(patch);
      const patched = await cluster.kubectl(['patch', '--local', '-f', '-', '-o', 'json', '-p', text], {
        input: JSON.stringify(old),
      });
      const request = k.update(old, JSON.parse(patched.stdout), { subResource: patch.status ? 'status' : '' });
      const { reason } = ok('admit', { request, context: k.context({ owners: [k.workload('CloneSet', 'game', 3)] }) });
      const { stderr } = await patchPod('game-0', patch, '--dry-run=server');
      assert.deepEqual(
        [reason !== 'NotDisruptive', /failed calling webhook/.test(stderr)],
        [isJudged, isJudged],
        `${text} ${stderr}`,
      );
    }
  });

  test('doctor says that it does not answer, and that nobody holds the Lease', async () => {
    const { status, faults, of } = await doctor();
    assert.deepEqual([status, faults.map((fault) => fault.split(':')[0])], [1, ['webhook', 'lease']]);
    assert.deepEqual(of('PodUnavailableBudget').notes, ['podballast does not answer']);
  });
});
