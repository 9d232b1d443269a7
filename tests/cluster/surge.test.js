// `podballast.dev/surge` under a real `kubectl drain`, with pods that take 5 s to start.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlane, manifest, stop, tether, until } from '../support/control-plane.js';
import * as k from '../support/objects.js';
import { install, withHelm } from '../support/webhook.js';

const STARTED = 'podballast.dev/surge-started';
const KINDS = { pub: k.budget, pdb: k.disruptionBudget };
const isReady = (pod) => !pod.metadata.deletionTimestamp && k.isReady(pod);

describe('replacing first', withHelm, () => {
  let cluster, webhook, watch;
  /** By namespace: its pods, the fewest that were ready, and the most that were being replaced. */
  const seen = new Map();
  before(async () => {
    cluster = await controlPlane();
    webhook = await install(cluster);
    await webhook.start();
    await webhook.start();
    watch = spawn('kubectl', ['get', '--raw', '/api/v1/pods?watch=true'], { stdio: ['ignore', 'pipe', 'inherit'] });
    tether(watch);
    createInterface(watch.stdout).on('line', (line) => {
      const { type, object: pod } = JSON.parse(line);
      const own = seen.get(pod.metadata.namespace);
      if (!own) return;
      own.pods.set(pod.metadata.name, type === 'DELETED' ? undefined : pod);
      const pods = [...own.pods.values()].filter((one) => one && !one.metadata.deletionTimestamp);
      own.fewest = Math.min(own.fewest, pods.filter(isReady).length);
      own.most = Math.max(own.most, pods.filter(({ metadata }) => metadata.annotations?.[STARTED]).length);
      own.wereOrphans ||= pods.some(({ metadata }) => !metadata.ownerReferences?.[0]?.controller);
    });
  });
  after(async () => {
    await stop(watch);
    await webhook?.uninstall();
    await cluster.stop();
  });

  const web = (namespace) => `/apis/apps/v1/namespaces/${namespace}/deployments/web`;
  const active = async (namespace) =>
    (await cluster.pods(namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);
  const reasons = async (namespace) =>
    (await cluster.must('GET', `/api/v1/namespaces/${namespace}/events`)).items.map(({ reason }) => reason);
  const started = (namespace) =>
    until('the surge', async () => (await active(namespace)).find(({ metadata }) => metadata.annotations?.[STARTED]));

  /** A Deployment on a node of its own, which has the namespace's name. `others` are applied before it. */
  async function deploy(namespace, kind, { limit = { maxUnavailable: 0 }, replicas = 1, spec, others = [] } = {}) {
    const capacity = { cpu: '4', memory: '4Gi', pods: '10' };
    const status = { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] };
    const addNode = (name) =>
      cluster.must('POST', '/api/v1/nodes', { metadata: { name, labels: { pool: namespace } }, status });
    const deployment = k.workload('Deployment', 'web', replicas, { spec });
    deployment.spec.template.metadata.annotations = { 'test/start-ms': '5000' };
    deployment.spec.template.spec.nodeSelector = { pool: namespace };
    seen.set(namespace, { pods: new Map() });
    await addNode(namespace);
    await cluster.namespace(namespace);
    const scope = kind === 'pub' ? { targetRef: k.refTo(deployment) } : k.byApp('web');
    const budget = KINDS[kind]('web', { ...scope, ...limit }, k.options({ surge: 'true' }));
    await cluster.apply(...[budget, ...others].map((object) => manifest(namespace, object)));
    await sleep(1000);
    await cluster.deploy(namespace, deployment);
    await addNode(`${namespace}-new`);
    await until('the watch', () => [...seen.get(namespace).pods.values()].filter(isReady).length === replicas);
    Object.assign(seen.get(namespace), { fewest: replicas, most: 0, wereOrphans: false });
    return active(namespace);
  }
  async function drain(namespace) {
    const { status, stderr } = await cluster.kubectl(['drain', namespace, '--timeout=120s']);
    assert.equal(status, 0, stderr);
    return stderr;
  }
  /** One try, by a drain that then goes away. */
  async function ask(namespace) {
    await cluster.kubectl(['cordon', namespace]);
    assert.equal((await cluster.evict((await active(namespace))[0])).code, 429);
  }
  /** Waits until the workload has just its own ready pods, and checks what the watch saw meanwhile. */
  async function ends(namespace, { replicas = 1, fewest = replicas } = {}) {
    const isOwn = (pod) =>
      isReady(pod) &&
      pod.metadata.ownerReferences[0].kind === 'ReplicaSet' &&
      !JSON.stringify([pod.metadata.labels, pod.metadata.annotations]).includes('surge');
    const pods = await until(`${namespace} to settle`, async () => {
      const pods = await active(namespace);
      return pods.length === replicas && pods.every(isOwn) && pods;
    });
    const own = seen.get(namespace);
    // The list can be ahead of the watch.
    const watched = () => [...own.pods.values()].filter((pod) => pod && !pod.metadata.deletionTimestamp);
    await until('the watch to catch up', () => watched().length === replicas && watched().every(isOwn));
    assert.deepEqual([namespace, own.fewest, own.wereOrphans], [namespace, fewest, false]);
    return pods;
  }
  const hasMoved = async (namespace, options) =>
    assert.ok((await ends(namespace, options)).every(({ spec }) => spec.nodeName === `${namespace}-new`));
  const forEachKind = (prefix, run) => Promise.all(Object.keys(KINDS).map((kind) => run(`${prefix}-${kind}`, kind)));

  test('a drain finishes under each budget of both kinds, with a ready pod throughout', async (t) => {
    const limits = { one: { minAvailable: 1 }, all: { minAvailable: '100%' }, none: { maxUnavailable: 0 } };
    const trial = (limit) => async (namespace, kind) => {
      await deploy(namespace, kind, { limit });
      const start = Date.now();
      assert.match(await drain(namespace), /its replacement is started first/);
      t.diagnostic(`${namespace}: ${Date.now() - start} ms`);
      await hasMoved(namespace);
      await until(
        'the Events',
        async () => (await reasons(namespace)).filter((reason) => /^Surge(Started|Finished)/.test(reason)).length === 2,
        5,
      );
    };
    await Promise.all(Object.entries(limits).map(([name, limit]) => forEachKind(name, trial(limit))));
    const leader = await webhook.leader();
    assert.deepEqual(
      [await leader.metric('surges_total{step="started"'), await leader.metric('surges_total{step="finished"')],
      [6, 6],
    );
  });

  test('several pods go maxSurge at a time, and an autoscaler sees no change of replicas', () =>
    forEachKind('several', async (namespace, kind) => {
      const others = [
        k.autoscaler('web', {
          scaleTargetRef: k.refTo(k.workload('Deployment', 'web')),
          minReplicas: 4,
          maxReplicas: 4,
        }),
      ];
      await deploy(namespace, kind, { replicas: 4, spec: { strategy: { rollingUpdate: { maxSurge: 2 } } }, others });
      await drain(namespace);
      await hasMoved(namespace, { replicas: 4 });
      assert.deepEqual(
        [seen.get(namespace).most, (await cluster.must('GET', web(namespace))).metadata.generation],
        [2, 1],
      );
    }));

  test('the move is finished after the drain has gone, and a second drain accepts the pod meanwhile', () =>
    forEachKind('gone', async (namespace, kind) => {
      await deploy(namespace, kind);
      await ask(namespace);
      const pod = await started(namespace);
      assert.match((await cluster.evict(pod)).body.message, /its replacement is started first/);
      const second = await cluster.kubectl(['drain', namespace, '--dry-run=client']);
      assert.equal(second.status, 0, second.stderr);
      if (kind === 'pub')
        assert.equal(
          (await cluster.call('DELETE', `/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}`)).code,
          429,
        );
      await hasMoved(namespace);
    }));

  test('a replacement that never starts is given up, and the pod is as it was', () =>
    forEachKind('never', async (namespace, kind) => {
      const [old] = await deploy(namespace, kind, { spec: { progressDeadlineSeconds: 8 } });
      await cluster.hold(namespace);
      await ask(namespace);
      await started(namespace);
      const [{ metadata }] = await ends(namespace);
      for (const field of ['uid', 'labels', 'annotations', 'ownerReferences'])
        assert.deepEqual(metadata[field], old.metadata[field]);
      assert.ok((await reasons(namespace)).includes('SurgeUndone'));
    }));

  test('the replacement gets the place in a spread', async () => {
    const subsets = [{ name: 'first', maxReplicas: 1 }, { name: 'rest' }];
    await deploy('spread', 'pub', {
      others: [k.spread('web', { targetRef: k.refTo(k.workload('Deployment', 'web')), subsets })],
    });
    await drain('spread');
    assert.deepEqual((await ends('spread')).map(k.subsetOf), ['first']);
  });

  test('a rollout, a scale-down or a deletion in between leaves no stray pod', async () => {
    const changes = {
      rolled: [{ spec: { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } } }, {}],
      scaled: [{ spec: { replicas: 0 } }, { replicas: 0 }],
      deleted: [undefined, { replicas: 0 }],
    };
    const trial =
      ([patch, expected]) =>
      async (namespace, kind) => {
        await deploy(namespace, kind, { limit: { minAvailable: 1 } });
        await ask(namespace);
        await started(namespace);
        await cluster.must(patch ? 'PATCH' : 'DELETE', web(namespace), patch);
        await ends(namespace, expected);
      };
    await Promise.all(Object.entries(changes).map(([name, change]) => forEachKind(name, trial(change))));
  });

  test('it goes on after every replica is killed, at each step', async () => {
    const steps = ['asked', 'started', 'ready'];
    const each = (step, run) => forEachKind(`killed-${step}`, run);
    await Promise.all([...steps, 'before'].map((step) => each(step, deploy)));
    for (const step of steps.slice(1))
      await each(step, async (namespace) => (await cluster.hold(namespace), await ask(namespace), started(namespace)));
    // With the leader stopped, a request is recorded and nothing acts on it.
    const leader = await webhook.leader();
    leader.isReady = false;
    leader.child.kill('SIGSTOP');
    await each('asked', ask);
    await each(
      'ready',
      async (namespace) => (
        await cluster.hold(namespace, false),
        until('two ready pods', async () => (await active(namespace)).filter(isReady).length === 2)
      ),
    );
    for (const { child } of [leader, ...webhook.running()]) child.kill('SIGKILL');
    await until('the replicas to die', () => webhook.running().length === 0);

    const [pod] = await active('killed-before-pdb');
    assert.match(
      (await cluster.evict(pod)).body.message,
      /^Cannot evict pod as it would violate/,
      'the API server still decides',
    );
    await each('started', (namespace) => cluster.hold(namespace, false));
    await webhook.start();
    await each('before', drain);
    await Promise.all([...steps, 'before'].map((step) => each(step, (namespace) => hasMoved(namespace))));
  });

  // It uninstalls, so it comes last.
  test('an uninstall gives the pods back', async () => {
    const olds = await forEachKind('left', async (namespace, kind) => {
      const [old] = await deploy(namespace, kind);
      await cluster.hold(namespace);
      await ask(namespace);
      await started(namespace);
      return old;
    });
    await webhook.uninstall();
    webhook = undefined;
    for (const { metadata } of olds) assert.equal((await ends(metadata.namespace))[0].metadata.uid, metadata.uid);
  });
});
