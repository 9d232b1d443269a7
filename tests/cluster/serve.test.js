// Two replicas of `podballast serve` on a real control plane, under the chart's RBAC and webhook rules.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlane, manifest, until } from '../support/control-plane.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, install, withHelm } from '../support/webhook.js';

const ZONE = 'topology.kubernetes.io/zone';
const inZone = (zone) => ({ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] });

describe('podballast serve', withHelm, () => {
  let cluster, webhook;
  before(async () => {
    cluster = await controlPlane();
    webhook = await install(cluster);
    await webhook.start();
    await webhook.start();
  });
  after(async () => {
    await webhook?.uninstall();
    await cluster.stop();
  });

  const budgets = (namespace) => `/apis/policy.kruise.io/v1beta1/namespaces/${namespace}/podunavailablebudgets`;
  const statusOf = async (namespace, name = 'web') =>
    (await cluster.must('GET', `${budgets(namespace)}/${name}`)).status;
  const change = (namespace, spec) =>
    cluster.must('PATCH', `/apis/apps/v1/namespaces/${namespace}/deployments/web`, { spec });
  const active = async (namespace) => (await cluster.pods(namespace)).filter((pod) => !pod.metadata.deletionTimestamp);
  const subsets = async (namespace) => (await active(namespace)).map(k.subsetOf).sort().join('');
  const reasons = async (namespace) =>
    (await cluster.must('GET', `/api/v1/namespaces/${namespace}/events`)).items.map(({ reason }) => reason);

  async function guarded(namespace, replicas, terms, spec) {
    const web = k.workload('Deployment', 'web', replicas, { spec });
    await cluster.namespace(namespace);
    await cluster.deploy(namespace, web);
    await cluster.apply(manifest(namespace, k.budget('web', { targetRef: k.refTo(web), ...terms })));
    await webhook.guards(namespace);
    return web;
  }

  async function spread(namespace, replicas, spec) {
    const web = k.workload('Deployment', 'web', replicas);
    await cluster.namespace(namespace);
    await cluster.deploy(namespace, web);
    await cluster.apply(manifest(namespace, k.spread('web', { targetRef: k.refTo(web), ...spec })));
    await webhook.guards(namespace);
    return web;
  }

  test('new pods are sent to podballast only once their namespace has a spread', async () => {
    const isPlacing = async () => (await webhook.reached('mutating', 'placement')).includes('later');
    const web = k.workload('Deployment', 'web', 1);
    await cluster.namespace('later');
    await cluster.apply(manifest('later', k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 1 })));
    await webhook.guards('later');
    assert.equal(await isPlacing(), false);
    await cluster.apply(manifest('later', k.spread('web', { targetRef: k.refTo(web), subsets: [{ name: 'a' }] })));
    await until('the rule for new pods', isPlacing);
  });

  for (const mode of ['evict', 'delete', 'update', 'spread', 'drain']) {
    test(`the ${mode} storm admits exactly its limit`, async () => {
      const { admitted, unassigned = 0, codes = {} } = await cluster.storm(mode, '--limit', 17);
      assert.deepEqual([admitted, unassigned, codes[429] ?? 43], [17, 0, 43]);
    });
  }

  test('both replicas decided, and wrote less often than they admitted', async () => {
    const total = async (series) => Promise.all(webhook.running().map((replica) => replica.metric(series)));
    assert.ok((await total('decisions_total{mode="enforce",allowed="true",reason="WithinBudget"')).some(Boolean));
    assert.ok((await total('decisions_total{mode="enforce",allowed="false"')).every(Boolean));
    const [sums, counts] = [await total('batch_size_sum'), await total('batch_size_count')];
    assert.ok(sums[0] + sums[1] > counts[0] + counts[1]);
  });

  test('with the leader killed mid-storm there is no overshoot, and clients that retry get every slot', async () => {
    await guarded('killed', 60, { maxUnavailable: 30 });
    await cluster.hold('killed');
    const [leader, pods] = [await webhook.leader(), await cluster.pods('killed')];
    const gone = new Set();
    const storm = () =>
      Promise.all(
        pods.map(async (pod, index) => {
          await sleep(index * 5);
          if (!gone.has(pod) && (await cluster.evict(pod)).code < 300) gone.add(pod);
          if (gone.size >= 3) leader.child.kill('SIGKILL');
        }),
      );
    await until('every slot', async () => (await storm(), gone.size >= 30));
    await webhook.leader();
    await until('the reservations to end', async () => !(await statusOf('killed')).disruptedPods);
    await storm();
    assert.deepEqual(
      [gone.size, (await active('killed')).filter(({ status }) => status.phase === 'Running').length],
      [30, 30],
    );
    await cluster.call('DELETE', '/api/v1/namespaces/killed');
    await webhook.start();
  });

  test('a reservation that is not used expires, and a dry run takes none', async () => {
    await guarded('unused', 3, { maxUnavailable: 1 });
    const [first, second] = await cluster.pods('unused');
    assert.equal((await cluster.evict(first, '?dryRun=All')).code, 201);
    // The precondition fails after admission.
    const eviction = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: first.metadata,
      deleteOptions: { preconditions: { uid: 'other' } },
    };
    assert.equal(
      (await cluster.call('POST', `/api/v1/namespaces/unused/pods/${first.metadata.name}/eviction`, eviction)).code,
      409,
    );
    const { code, body } = await cluster.evict(second);
    assert.equal(code, 429);
    assert.match(body.message, new RegExp(`${first.metadata.name} \\(reserved for removal\\)`));
    await until('the slot to come back', async () => (await cluster.evict(second)).code === 201, 30);
  });

  test('kubectl drain waits, and then finishes', async () => {
    const { template } = k.workload('Deployment', 'web').spec;
    const preference = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['node-0'] }] };
    template.spec.affinity = {
      nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] },
    };
    await guarded('drained', 3, { maxUnavailable: 1 }, { template });
    const { status, stderr } = await cluster.kubectl(['drain', 'node-0', '--pod-selector=app=web', '--timeout=90s']);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /drained\/web has no slot left/);
    await cluster.kubectl(['uncordon', 'node-0']);
  });

  for (const type of ['RollingUpdate', 'Recreate']) {
    test(`a Deployment rolls by ${type}, and scales below its minimum`, async () => {
      const namespace = type.toLowerCase();
      const web = await guarded(namespace, 5, { minAvailable: 4 }, { strategy: { type } });
      await change(namespace, { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } });
      await cluster.settled(namespace, web);
      assert.deepEqual(
        (await active(namespace)).map(({ spec }) => spec.containers[0].image),
        Array(5).fill('app:2'),
      );
      await change(namespace, { replicas: 1 });
      await cluster.settled(namespace, web);
    });
  }

  test('a spread adopts pods, places more, and scales down in subset order', async () => {
    const web = await spread('ordered', 2, {
      subsets: [{ name: 'a', maxReplicas: 3 }, { name: 'b', maxReplicas: 2 }, { name: 'c' }],
    });
    await until(
      'the adoption',
      async () => (await subsets('ordered')) === 'aa' && (await reasons('ordered')).includes('PodsAdopted'),
    );
    for (const [replicas, expected] of [
      [8, 'aaabbccc'],
      [4, 'aaab'],
      [2, 'aa'],
    ]) {
      await change('ordered', { replicas });
      await cluster.settled('ordered', web);
      assert.equal(await subsets('ordered'), expected);
    }
  });

  test('percentages follow a scale-up at once', async () => {
    const web = await spread('halves', 0, { subsets: ['a', 'b'].map((name) => ({ name, maxReplicas: '50%' })) });
    for (const replicas of [2, 12]) {
      await change('halves', { replicas });
      await cluster.settled('halves', web);
      assert.equal(await subsets('halves'), 'a'.repeat(replicas / 2) + 'b'.repeat(replicas / 2));
    }
  });

  test('pods that cannot be scheduled move on to the next subset', async () => {
    const web = await spread('adaptive', 0, {
      scheduleStrategy: { type: 'Adaptive', adaptive: { rescheduleCriticalSeconds: 2 } },
      subsets: [
        { name: 'a', maxReplicas: 2, requiredNodeSelectorTerm: inZone('nowhere') },
        { name: 'b', requiredNodeSelector: inZone('zone-b') },
      ],
    });
    await change('adaptive', { replicas: 2 });
    await cluster.settled('adaptive', web);
    assert.equal(await subsets('adaptive'), 'bb');
    const seen = await reasons('adaptive');
    assert.ok(seen.includes('SubsetUnschedulable') && seen.includes('PodsRescheduled'), `${seen}`);
  });

  /** An object of a custom kind that podballast may not read, and the pods that it controls. */
  async function operated(namespace, kind, pods, size = pods) {
    const path = await cluster.defineKind(kind, { hasScale: size > 0 });
    const name = kind.toLowerCase();
    const object = { apiVersion: 'example.com/v1', kind, metadata: { name }, spec: { size } };
    const owner = await cluster.must('POST', path(namespace), object);
    for (const index of k.range(pods)) {
      const metadata = { name: `${name}-${index}`, ...k.ownedBy(owner) };
      await cluster.must('POST', `/api/v1/namespaces/${namespace}/pods`, { metadata, spec: k.pod().spec });
    }
    return owner;
  }

  test('budgets on custom or misspelt kinds stop only the pods that they could cover', async () => {
    await guarded('operated', 3, { maxUnavailable: 1 });
    const targets = [k.refTo(await operated('operated', 'Herd', 3)), k.refTo(await operated('operated', 'Flock', 3))];
    targets.push({ apiVersion: 'apps/v1', kind: 'Deploymnet', name: 'web' });
    targets.push({ apiVersion: 'app/v1', kind: 'Deployment', name: 'a/../b' });
    const budget = (targetRef, index) =>
      manifest('operated', k.budget(`on-${index}`, { targetRef, maxUnavailable: 1 }));
    await cluster.apply(...targets.map(budget));
    await until('the count', async () => (await statusOf('operated', 'on-1'))?.currentAvailable === 3);
    const deletion = (name, query = '') => cluster.call('DELETE', `/api/v1/namespaces/operated/pods/${name}${query}`);
    const web = (await cluster.pods('operated')).at(-1).metadata.name;
    const codes = [];
    for (const name of ['herd-0', 'herd-1', 'flock-0', 'flock-1']) codes.push((await deletion(name)).code);
    assert.deepEqual([...codes, (await deletion(web, '?dryRun=All')).code], [200, 429, 200, 429, 200]);

    // This one has no scale and no pods of its own, so it could be the controller of the other two.
    await cluster.apply(budget(k.refTo(await operated('operated', 'Farm', 0)), 9));
    await cluster.must('PATCH', `${budgets('operated')}/on-0`, { spec: { maxUnavailable: 3 } });
    const { body } = await until('the refusal', async () => {
      const reply = await deletion('herd-1', '?dryRun=All');
      return reply.code === 403 && reply;
    });
    assert.match(body.message, /may not get Herd herd, whose controller could be the target of .*on-9; grant/);
    assert.equal((await deletion(web)).code, 200);
  });

  test('a custom owner is read through its scale, without the right to read it, in whichever version is served', async () => {
    await cluster.namespace('custom');
    const herd = await operated('custom', 'Herd', 3, 4);
    await cluster.apply(
      manifest(
        'custom',
        k.budget('web', { targetRef: { ...k.refTo(herd), apiVersion: 'example.com/v1alpha1' }, maxUnavailable: 1 }),
      ),
    );
    await webhook.guards('custom');
    await until('the count', async () => (await statusOf('custom'))?.currentAvailable === 3);
    assert.match((await cluster.evict((await cluster.pods('custom'))[0])).body.message, /3 of 4 pods are available/);
  });

  test('invalid budgets and protected objects are refused', async () => {
    await assert.rejects(
      cluster.apply(manifest('unused', k.budget('bad', { ...k.byApp('db'), maxUnavailable: '150%' }))),
      /spec.maxUnavailable/,
    );
    await cluster.kubectl(['label', 'namespace', 'unused', 'policy.kruise.io/delete-protection=Cascading']);
    const { code, body } = await cluster.call('DELETE', '/api/v1/namespaces/unused');
    assert.equal(code, 403);
    assert.match(body.message, /active pods/);
  });

  test('a namespace with budgeted pods can be deleted, and the rules then let go of it', async () => {
    await guarded('doomed', 3, { maxUnavailable: 0 });
    await cluster.must('DELETE', '/api/v1/namespaces/doomed');
    await until(
      'the namespace to go',
      async () => (await cluster.call('GET', '/api/v1/namespaces/doomed')).code === 404,
    );
    await until('the rules to let go', async () => !(await webhook.reached()).includes('doomed'));
  });

  test('applying the chart again leaves the rules in place, and they never reach its own namespace or kube-system', async () => {
    for (const namespace of ['podballast', 'kube-system']) {
      await cluster.apply(manifest(namespace, k.budget('web', { ...k.byApp('web'), maxUnavailable: 0 })));
      await until('its status', () => statusOf(namespace));
    }
    const read = () => cluster.must('GET', `${CONFIGURATIONS}/validatingwebhookconfigurations/podballast`);
    const before = await read();
    await webhook.apply();
    assert.deepEqual(await read(), before);
    assert.deepEqual(
      (await webhook.reached()).filter((name) => ['podballast', 'kube-system', 'default', 'unused'].includes(name)),
      ['unused'],
    );
    assert.equal(new Set((await active('podballast')).map(({ spec }) => spec.nodeName)).size, 2);
  });

  test('it survives a restart of the API server, which expires its watches', async () => {
    await cluster.restartApiServer();
    await until('the watches', async () =>
      (await Promise.all(webhook.running().map((replica) => replica.metric('broken_watches')))).every(
        (count) => count === 0,
      ),
    );
    assert.equal(webhook.running().length, 2);
    assert.ok(
      webhook
        .running()[0]
        .log()
        .some(({ message }) => message.includes('a watch broke')),
    );
    assert.equal((await cluster.storm('evict', '--replicas', 20)).admitted, 5);
  });

  test('on SIGTERM a replica turns unready, hands the Lease on and exits', async () => {
    const leader = await webhook.leader();
    const exit = once(leader.child, 'exit');
    leader.stop();
    await until('it to be unready', async () => (await leader.get('/readyz')).status === 503, 2);
    assert.deepEqual(await exit, [0, null]);
    await until('the other to lead', () => webhook.running()[0].metric('leader'), 8);
  });

  test('with every replica stopped, only disruptions in guarded namespaces fail', async () => {
    await webhook.stopAll();
    await cluster.namespace('free');
    await cluster.deploy('free', k.workload('Deployment', 'web', 1));
    assert.equal((await cluster.evict((await active('free'))[0])).code, 201);
    await change('ordered', { replicas: 3 });
    await cluster.settled('ordered', k.workload('Deployment', 'web'));
    const [pod] = await active('ordered');
    assert.equal((await cluster.evict(pod)).code, 500);
    await cluster.must('PATCH', `/api/v1/namespaces/ordered/pods/${pod.metadata.name}`, {
      metadata: { finalizers: ['example.com/kept'] },
    });
  });

  test('a malformed budget that got in meanwhile stops only its own pods', async () => {
    await cluster.apply(manifest('drained', k.budget('bad', { ...k.byApp('db'), maxUnavailable: '150%' })));
    await cluster.deploy('drained', k.workload('Deployment', 'db', 1));
    await webhook.start();
    const [db, web] = await active('drained');
    assert.match((await cluster.evict(db)).body.message, /drained\/bad: spec.maxUnavailable/);
    assert.equal((await cluster.evict(web)).code, 201);
    await until('the Event', async () => (await reasons('drained')).includes('CannotReconcile'));
    await until('the other status', async () => !(await statusOf('drained')).disruptedPods);
  });
});
