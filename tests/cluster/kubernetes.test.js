// Our predictions against the real disruption controller, eviction API and kubectl drain, on generated workloads.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { controlPlane, manifest, run, until, withKubernetes } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';
import { seeded, seeds } from '../support/random.js';

const podballast = async (...args) => {
  const { status, stdout, stderr } = await run(`${root}dist/podballast`, [...args, '-o', 'json']);
  assert.ok(status < 2, stderr);
  return JSON.parse(stdout);
};

/** Workloads, and PodDisruptionBudgets over them. Returns the manifests and how many pods they make. */
function generate(random, { spec, isStrict }) {
  const { int, pick, chance } = random;
  const items = [];
  let count = 0;
  for (const app of ['a', 'b'].slice(0, int(1, 2))) {
    const [kind, replicas] = [pick(['Deployment', 'Deployment', 'StatefulSet', 'ReplicaSet', 'Job', 'Pod']), int(1, 4)];
    const template = {
      metadata: { labels: { app, tier: 'all' } },
      spec: { containers: [{ name: 'app', image: 'app:1' }], terminationGracePeriodSeconds: 1, ...spec },
    };
    count += replicas;
    if (kind === 'Pod')
      items.push(
        ...k.range(replicas).map((i) => ({
          ...template,
          apiVersion: 'v1',
          kind,
          metadata: { name: `${app}-${i}`, ...template.metadata },
        })),
      );
    else if (kind === 'Job')
      items.push({
        ...k.workload(kind, app),
        spec: {
          parallelism: replicas,
          backoffLimit: 100,
          podFailurePolicy: {
            rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }],
          },
          template: { ...template, spec: { ...template.spec, restartPolicy: 'Never' } },
        },
      });
    else items.push(k.workload(kind, app, replicas, { spec: { template } }));
  }
  const selectors = [
    { matchLabels: { app: 'a' } },
    { matchLabels: { app: 'b' } },
    { matchLabels: { tier: 'all' } },
    {},
    undefined,
  ];
  for (const index of k.range(chance(0.25) ? 2 : 1)) {
    const limit = pick(
      isStrict
        ? [
            { minAvailable: int(0, 4) },
            { minAvailable: pick(['0%', '34%', '70%', '100%']) },
            { maxUnavailable: int(0, 2) },
            { maxUnavailable: pick(['0%', '10%', '60%']) },
            {},
          ]
        : [
            { minAvailable: int(1, 2) },
            { minAvailable: pick(['34%', '70%']) },
            { maxUnavailable: 1 },
            { maxUnavailable: pick([0, '30%']) },
          ],
    );
    const unhealthyPodEvictionPolicy = pick([undefined, 'AlwaysAllow', 'IfHealthyBudget']);
    items.push(
      k.disruptionBudget(`budget-${index}`, { selector: pick(selectors), ...limit, unhealthyPodEvictionPolicy }),
    );
  }
  return { items, count };
}

describe('on a real control plane', withKubernetes, () => {
  let cluster;
  before(async () => (cluster = await controlPlane()));
  after(() => cluster.stop());

  /** Creates a generated namespace, breaks some of its pods, and waits until Kubernetes' statuses equal ours. */
  async function populate(namespace, random, options) {
    const { items, count } = generate(random, options);
    await cluster.namespace(namespace);
    await cluster.apply(...items.map((item) => manifest(namespace, item)));
    await until(
      `the pods of ${namespace}`,
      async () => (await cluster.pods(namespace)).filter(k.isReady).length === count,
    );
    for (const { metadata } of (await cluster.pods(namespace)).filter(() => random.chance(0.15))) {
      await cluster.must('PATCH', `/api/v1/namespaces/${namespace}/pods/${metadata.name}/status`, {
        status: { conditions: [{ type: 'Ready', status: 'False' }] },
      });
    }
    // A pod's change wakes only one of its budgets in Kubernetes, so all are touched.
    await sleep(300);
    await cluster.kubectl(['annotate', 'pdb', '--all', '-n', namespace, 'touched=yes']);
    let both;
    const agree = async () => {
      const theirs = (
        await cluster.must('GET', `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`)
      ).items.map(({ status }) => status);
      const ours = (await podballast('status', '-n', namespace)).budgets.map(({ status }) => status);
      // When its controller gives up on a budget, Kubernetes keeps the other numbers as they last were.
      const gaveUp = (i) => theirs[i].conditions?.[0].reason === 'SyncFailed';
      const numbers = ({ disruptionsAllowed, currentHealthy, desiredHealthy, expectedPods }, i) =>
        gaveUp(i) ? [disruptionsAllowed] : [disruptionsAllowed, currentHealthy, desiredHealthy, expectedPods];
      both = [ours.map(numbers), theirs.map(numbers)];
      return theirs.every(({ conditions }) => conditions) && isDeepStrictEqual(...both);
    };
    await until('statuses', agree, 20).catch(() => assert.deepEqual(...both, namespace));
  }

  const clear = (namespace) =>
    cluster.kubectl(['delete', '-n', namespace, 'pdb,deploy,sts,rs,job,pod', '--all', '--wait=false']);

  test('statuses and eviction verdicts are those of Kubernetes', async () => {
    const verdicts = { true: 0, false: 0 };
    for (const seed of seeds(40)) {
      const namespace = `budgets-${seed}`;
      await populate(namespace, seeded(seed), { isStrict: true });
      for (const { name } of (await cluster.pods(namespace)).map(({ metadata }) => metadata)) {
        const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
        const { code, body } = await cluster.call(
          'POST',
          `/api/v1/namespaces/${namespace}/pods/${name}/eviction?dryRun=All`,
          eviction,
        );
        const { allowed, message } = await podballast('can-i', 'evict', name, '-n', namespace);
        assert.equal(allowed, code < 300, `${namespace}: we say "${message}"; Kubernetes says "${body.message}"`);
        verdicts[allowed]++;
      }
      await clear(namespace);
    }
    assert.ok(verdicts.true > 20 && verdicts.false > 20, JSON.stringify(verdicts));
  });

  test('drain predicts what kubectl drain does', async () => {
    const outcomes = new Set();
    const trial = async (seed) => {
      // Each trial has nodes of its own, so that they can run side by side.
      const [namespace, random] = [`drain-${seed}`, seeded(1000 + seed)];
      const [capacity, nodes] = [
        { cpu: '10', memory: '10Gi', pods: '100' },
        k.range(random.pick([1, 2, 2, 2])).map((i) => `${namespace}-${i}`),
      ];
      for (const name of nodes)
        await cluster.must('POST', '/api/v1/nodes', {
          metadata: { name, labels: { pool: namespace } },
          status: { capacity, allocatable: capacity },
        });
      const volumes = random.chance(0.3) ? [{ name: 'scratch', emptyDir: {} }] : undefined;
      await populate(namespace, random, { spec: { nodeSelector: { pool: namespace }, volumes } });

      const force = random.chance(0.8) ? ['--force'] : [];
      const plan = await podballast('drain', nodes[0], ...force);
      // The Job controller's finalizer can keep an evicted pod listed for longer than a blocked drain is given.
      const stays = ({ metadata, spec }) => spec.nodeName === nodes[0] && !metadata.deletionTimestamp;
      const aboard = async () => (await cluster.pods(namespace)).filter(stays);
      const before = await aboard();
      // kubectl retries every 5 s, so this leaves a blocked drain time for two more waves than we predict.
      const timeout = `--timeout=${5 * plan.waves.length + (plan.outcome === 'Finishes' ? 120 : 12)}s`;
      const { status, stderr } = await cluster.kubectl([
        'drain',
        nodes[0],
        ...plan.flags.filter((flag) => flag !== '--force'),
        ...force,
        timeout,
      ]);
      const refusesToStart = plan.blockers.some(({ reason }) => reason === 'NeedsFlag');
      const evicted = refusesToStart ? 0 : plan.waves.flat().length;
      const [left, context] = [
        before.length - (await aboard()).length,
        `${namespace}: ${JSON.stringify(plan)}\n${stderr}`,
      ];
      // When a bare pod and a managed one race for a slot, chance decides; the plan is the worst case.
      const isRace = new Set(before.map(({ metadata }) => !metadata.ownerReferences)).size > 1;
      if (isRace && evicted > 0 && plan.outcome !== 'Finishes') assert.ok(left >= evicted, context);
      else assert.deepEqual([status === 0, left], [plan.outcome === 'Finishes', evicted], context);
      outcomes.add(plan.blockers[0]?.reason ?? `${Math.min(plan.waves.length, 2)} waves`);
    };
    const queue = seeds(40);
    await Promise.all(
      k.range(8).map(async () => {
        while (queue.length) await trial(queue.shift());
      }),
    );
    assert.ok(
      ['1 waves', '2 waves', 'BudgetNeverAllows', 'NoReplacement'].every((outcome) => outcomes.has(outcome)),
      [...outcomes].join(),
    );
  });

  test('the command line pages through lists, and reads custom kinds through their scale', async () => {
    const version = {
      name: 'v1',
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      subresources: { scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } },
    };
    await cluster.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'fleets.games.example' },
      spec: {
        group: 'games.example',
        scope: 'Namespaced',
        names: { kind: 'Fleet', plural: 'fleets' },
        versions: [version],
      },
    });
    await cluster.installKruiseDefinitions();
    await cluster.namespace('large');
    const fleet = await cluster.must('POST', '/apis/games.example/v1/namespaces/large/fleets', {
      apiVersion: 'games.example/v1',
      kind: 'Fleet',
      metadata: { name: 'web' },
      spec: { size: 530 },
    });
    const spec = { nodeName: 'node-0', containers: [{ name: 'app', image: 'app:1' }] };
    for (const i of k.range(520))
      await cluster.must('POST', '/api/v1/namespaces/large/pods', {
        metadata: { name: `web-${i}`, ...k.ownedBy(fleet) },
        spec,
      });
    await cluster.apply(manifest('large', k.budget('guard', { targetRef: k.refTo(fleet), maxUnavailable: 10 })));
    await until('the pods', async () => (await cluster.pods('large')).every(k.isReady));

    const [{ status }] = (await podballast('status', '-n', 'large', '--context', 'test')).budgets;
    assert.deepEqual([status.totalReplicas, status.currentAvailable, status.unavailableAllowed], [530, 520, 0]);
    const { allowed, warnings } = await podballast('can-i', 'delete', 'large/web-519');
    assert.deepEqual([allowed, warnings.length], [true, 1], 'no webhook enforces the budget here');
    assert.ok((await podballast('lint', '-A')).findings.length > 0);
    assert.deepEqual(
      (await podballast('lint', '-n', 'large')).findings.filter(({ severity }) => severity === 'error'),
      [],
    );
    const stored = await cluster.must(
      'GET',
      '/apis/policy.kruise.io/v1beta1/namespaces/large/podunavailablebudgets/guard',
    );
    assert.equal(stored.status, undefined, 'it only reads');
  });
});
