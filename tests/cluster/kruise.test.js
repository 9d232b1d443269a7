// Hands budgets and spreads from the real Kruise to `podballast serve`, and back, in the steps of docs/guides/move-from-kruise.md.
// It uses v1alpha1, so that it runs against a release too.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { parse } from 'yaml';
import { controlPlane, manifest, until } from '../support/control-plane.js';
import { kruise, withKruise } from '../support/kruise.js';
import { filesOf } from '../support/manual.js';
import * as k from '../support/objects.js';
import { install, podballast } from '../support/webhook.js';

const ZONE = 'topology.kubernetes.io/zone';
const alpha = (object) => ({ ...manifest('shop', object), apiVersion: object.apiVersion.replace('beta', 'alpha') });

describe('beside Kruise', withKruise, () => {
  let cluster, peer, webhook, replica;
  const web = k.workload('Deployment', 'web', 0);
  const subset = (zone, maxReplicas) => ({
    name: zone,
    maxReplicas,
    requiredNodeSelectorTerm: { matchExpressions: [{ key: ZONE, operator: 'In', values: [`zone-${zone}`] }] },
  });
  const budget = (maxUnavailable) => alpha(k.budget('web', { targetRef: k.refTo(web), maxUnavailable }));
  const enforces = (count) =>
    until(`${count} features to be enforced`, async () => (await replica.metric('enforcing')) === count);
  before(async () => {
    cluster = await controlPlane();
    peer = await kruise(cluster);
    await peer.start('ResourcesDeletionProtection=true');
    await cluster.namespace('shop');
    await cluster.deploy('shop', web);
    await cluster.apply(
      budget(2),
      alpha(k.spread('web', { targetRef: k.refTo(web), subsets: [subset('a', 3), subset('b')] })),
    );
    webhook = await install(cluster);
    replica = await webhook.start();
    await webhook.guards('shop');
  });
  after(async () => {
    await webhook?.uninstall();
    await peer?.stop();
    await cluster.stop();
  });

  /** Scales up, and resolves to the codes of three evictions. */
  async function exercise(replicas) {
    await cluster.must('PATCH', '/apis/apps/v1/namespaces/shop/deployments/web', { spec: { replicas } });
    await cluster.settled('shop', web);
    await until('the status', async () => {
      const { status } = await cluster.must(
        'GET',
        '/apis/policy.kruise.io/v1alpha1/namespaces/shop/podunavailablebudgets/web',
      );
      return status?.currentAvailable === replicas && status.unavailableAllowed === 2;
    });
    const pods = await cluster.pods('shop');
    const zonesOf = ({ spec }) =>
      spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions;
    assert.ok(pods.every((pod) => zonesOf(pod).length === 1));
    assert.equal(pods.filter((pod) => k.subsetOf(pod) === 'a').length, 3);
    await cluster.hold('shop');
    // Kruise frees the place of a pod whose eviction it refuses, so the one to be refused is in the subset without a cap.
    const [a, b] = ['a', 'b'].map((name) => pods.filter((pod) => k.subsetOf(pod) === name));
    const codes = [];
    for (const pod of [a[0], a[1], b[0]]) codes.push((await cluster.evict(pod)).code);
    await cluster.hold('shop', false);
    await cluster.settled('shop', web);
    return codes;
  }

  test('while Kruise has its gates on, it decides, and its definitions stay as they are', async () => {
    await enforces(0);
    assert.deepEqual(await exercise(4), [201, 201, 403]);
    assert.equal(await replica.metric('writes_total'), 0);
    const { spec } = await cluster.must(
      'GET',
      '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/workloadspreads.apps.kruise.io',
    );
    assert.equal(spec.conversion.strategy, spec.versions.length > 1 ? 'Webhook' : 'None');
    assert.match((await podballast('doctor')).stdout, /PodUnavailableBudget +web +ok +Kruise/);
    assert.equal((await podballast('hand-over')).status, 1);
  });

  test('once they are off, podballast carries on from its statuses', async () => {
    const advice = replica.log().flatMap(({ message }) => message.match(/\S+=false/) ?? []);
    const { featureGates } = parse(filesOf('docs/guides/move-from-kruise.md')['kruise-values.yaml']);
    assert.deepEqual(new Set(featureGates.split(',')), new Set(advice.flatMap((gates) => gates.split(','))));
    await peer.start(featureGates);
    await enforces(3);
    assert.deepEqual(await exercise(6), [201, 201, 429]);
  });

  test('hand-over stops Kruise from refusing every write of a budget', async () => {
    await assert.rejects(cluster.apply(budget(3)), /feature-gate/);
    assert.match((await podballast('doctor')).stdout, /refuses every write of a budget/);
    assert.equal((await podballast('hand-over')).status, 0);
    await peer.start('PodUnavailableBudgetDeleteGate=false,WorkloadSpread=false');
    await cluster.apply(budget(3));
    await cluster.apply(budget(2));
  });

  test("a CloneSet's only pod is replaced before it goes", async () => {
    const updateStrategy = { maxUnavailable: 0, maxSurge: 1 };
    const game = {
      ...k.workload('CloneSet', 'game', 1, { spec: { updateStrategy } }),
      apiVersion: 'apps.kruise.io/v1alpha1',
    };
    game.spec.template.metadata.annotations = { 'test/start-ms': '3000' };
    const guard = k.budget('game', { targetRef: k.refTo(game), minAvailable: 1 }, k.options({ surge: 'true' }));
    await cluster.apply(alpha(game), alpha(guard));
    const pods = async () =>
      (await cluster.pods('shop')).filter(
        ({ metadata }) => metadata.labels.app === 'game' && !metadata.deletionTimestamp,
      );
    const old = await until('its pod', async () => (await pods()).find(k.isReady));
    await until('the request', async () => /is started first/.test((await cluster.evict(old)).body.message), 10);
    await until('the replacement alone', async () => {
      const now = await pods();
      assert.ok(now.some(k.isReady));
      return now.length === 1 && now[0].metadata.uid !== old.metadata.uid;
    });
    await cluster.kubectl(['delete', '-n', 'shop', 'pub/game', 'cloneset/game']);
    await until('its pods to go', async () => (await cluster.pods('shop')).length === 6);
  });

  test('with the gates on again, Kruise carries on from ours', async () => {
    assert.equal((await podballast('hand-over', '--undo')).status, 0);
    await until(
      'Kruise to check budgets',
      () =>
        cluster.apply(budget(3)).then(
          () => cluster.apply(budget(2)),
          () => true,
        ),
      10,
    );
    await peer.start('ResourcesDeletionProtection=true');
    await enforces(0);
    await until('Kruise to annotate its pods', async () =>
      (await cluster.pods('shop')).every(({ metadata }) => metadata.annotations['kruise.io/related-pub']),
    );
    assert.deepEqual(await exercise(8), [201, 201, 403]);
  });
});
