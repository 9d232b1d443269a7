// What each podballast.dev/ annotation must do under parallel load on a real control plane, in any host.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { manifest } from './control-plane.js';
import * as k from './objects.js';

const ZONE = 'topology.kubernetes.io/zone';

/** `host` has `cluster` and `guards` once the tests run. Under `readOnly`, evictions are announced and retried. */
export function optionTrials(host, { readOnly = false } = {}) {
  async function prepare(namespace, workloads, rule) {
    await host.cluster.namespace(namespace);
    await Promise.all(workloads.map((workload) => host.cluster.deploy(namespace, workload)));
    await host.cluster.apply(manifest(namespace, rule));
    await host.guards(namespace);
  }

  /** Resolves to the pods that went. */
  async function evictAll(namespace) {
    const { cluster } = host;
    const [pods, gone] = [await cluster.pods(namespace), new Set()];
    await cluster.hold(namespace);
    if (readOnly) await cluster.kubectl(['cordon', '-l', ZONE]);
    for (let round = readOnly ? 8 : 2; round > 0; round--) {
      await Promise.all(
        pods.map(async (pod) => !gone.has(pod) && (await cluster.evict(pod)).code === 201 && gone.add(pod)),
      );
      await sleep(readOnly ? 5000 : 1000);
    }
    if (readOnly) await cluster.kubectl(['uncordon', '-l', ZONE]);
    return [...gone];
  }

  function tiered(kind, name, replicas, spec) {
    const workload = k.workload(kind, name, replicas);
    workload.spec.template.metadata.labels.tier = 'one';
    Object.assign(workload.spec.template.spec, spec);
    return workload;
  }
  const budget = (limit, options) =>
    k.budget('all', { selector: { matchLabels: { tier: 'one' } }, ...limit }, k.options(options));
  const appsOf = (pods) => pods.map(({ metadata }) => metadata.labels.app).sort();

  test('each of 12 StatefulSets under one budget loses exactly one pod', async () => {
    const sets = k.range(12).map((i) => tiered('StatefulSet', `db${i}`, 3));
    await prepare('grouped', sets, budget({ minAvailable: 2 }, { 'budget-per': 'owner' }));
    assert.deepEqual(appsOf(await evictAll('grouped')), sets.map(({ metadata }) => metadata.name).sort());
  });

  test('of 30 pods in three zones, only those of one zone go, up to the budget', async () => {
    const sets = [...'abc'].map((zone) => tiered('Deployment', zone, 10, { nodeSelector: { [ZONE]: `zone-${zone}` } }));
    await prepare('zoned', sets, budget({ maxUnavailable: 4 }, { 'one-at-a-time': ZONE }));
    const apps = appsOf(await evictAll('zoned'));
    assert.equal(new Set(apps).size, 1);
    // Under turns, a pod that has no node yet can close the zone before its last slot is taken.
    assert.ok(readOnly ? apps.length <= 4 : apps.length === 4, `${apps}`);
  });

  test('pods that all turn unready cannot be deleted by a client, but can by the taint manager', async () => {
    const { cluster } = host;
    await prepare(
      'cut-off',
      [tiered('StatefulSet', 'db', 3)],
      budget({ minAvailable: 2 }, { 'unready-pods': 'IfBudgetMet' }),
    );
    const paths = k.range(3).map((i) => `/api/v1/namespaces/cut-off/pods/db-${i}`);
    const report = (path, ...more) =>
      cluster.must('PATCH', `${path}/status`, {
        status: { conditions: [{ type: 'Ready', status: 'False' }, ...more] },
      });
    await Promise.all(paths.map((path) => report(path)));
    await sleep(1000);
    const codes = await Promise.all(paths.map(async (path) => (await cluster.call('DELETE', path)).code));
    assert.deepEqual(codes, [429, 429, 429]);
    await report(paths[0], {
      type: 'DisruptionTarget',
      status: 'True',
      reason: 'DeletionByTaintManager',
      lastTransitionTime: k.iso(Date.now()),
    });
    await cluster.must('DELETE', paths[0]);
  });

  for (const [namespace, options, caps, steps] of [
    [
      'even',
      { fill: 'Even' },
      ['34%', '33%', '33%'],
      [
        [1, 1, 1],
        [10, 10, 10],
        [3, 3, 3],
        [1, 1, 1],
      ],
    ],
    [
      'minimum',
      { 'min-replicas': 'a=1,b=2' },
      [10, undefined],
      [
        [1, 2],
        [10, 20],
        [3, 2],
        [1, 2],
      ],
    ],
  ]) {
    test(`a spread with ${JSON.stringify(options)} keeps its shape as it scales up and down`, async () => {
      const { cluster } = host;
      const web = k.workload('Deployment', 'web', 0);
      const subsets = caps.map((maxReplicas, i) => ({
        name: 'abc'[i],
        maxReplicas,
        patch: { metadata: { labels: { subset: 'abc'[i] } } },
      }));
      await prepare(namespace, [web], k.spread('web', { targetRef: k.refTo(web), subsets }, k.options(options)));
      for (const expected of steps) {
        const replicas = expected.reduce((sum, count) => sum + count);
        await cluster.must('PATCH', `/apis/apps/v1/namespaces/${namespace}/deployments/web`, { spec: { replicas } });
        await cluster.settled(namespace, web);
        const pods = (await cluster.pods(namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);
        assert.deepEqual(
          subsets.map(({ name }) => pods.filter((pod) => k.subsetOf(pod) === name).length),
          expected,
        );
      }
    });
  }
}
