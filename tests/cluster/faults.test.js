// Whatever has failed, a change that is more than 5 s old counts; and one fault stops nothing that it has no part in.
import assert from 'node:assert/strict';
import { after, afterEach, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlane, manifest, until } from '../support/control-plane.js';
import * as k from '../support/objects.js';
import { proxy } from '../support/proxy.js';
import { install, withHelm } from '../support/webhook.js';
import { deletion, eviction, reviewer } from './harness/review.mjs';

describe('podballast serve, when something has failed', withHelm, () => {
  let cluster, webhook, between;
  before(async () => {
    cluster = await controlPlane();
    webhook = await install(cluster);
    between = await proxy(cluster);
  });
  afterEach(async () => {
    for (const { child } of webhook.running()) child.kill('SIGKILL');
    await until('the replicas to end', () => webhook.running().length === 0);
    between.heal();
    await cluster.call('DELETE', '/apis/coordination.k8s.io/v1/namespaces/podballast/leases/podballast');
  });
  after(async () => {
    between?.close();
    await webhook?.uninstall();
    await cluster.stop();
  });

  const web = k.workload('Deployment', 'web', 10);
  const budgetOf = (namespace) => `/apis/policy.kruise.io/v1beta1/namespaces/${namespace}/podunavailablebudgets/web`;
  const ask = async (replica, requests) => {
    const review = reviewer(`${replica.url}${await webhook.path()}`, `${cluster.folder}/ca.crt`);
    return Promise.all(requests.map(review));
  };
  const admitted = async (replica, pods) => (await ask(replica, pods.map(eviction))).filter((a) => a.allowed).length;

  /** Ten ready pods under a budget, whose replacements stay unready. */
  async function guarded(namespace, maxUnavailable) {
    await cluster.namespace(namespace);
    await cluster.deploy(namespace, web);
    await cluster.apply(manifest(namespace, k.budget('web', { targetRef: k.refTo(web), maxUnavailable })));
    const slots = async () => (await cluster.must('GET', budgetOf(namespace))).status?.unavailableAllowed;
    await until('the status', async () => (await slots()) === maxUnavailable);
    await cluster.hold(namespace);
    await sleep(300);
    return cluster.pods(namespace);
  }

  async function fail(pods) {
    for (const { metadata } of pods) {
      const status = { conditions: [{ type: 'Ready', status: 'False' }] };
      await cluster.must('PATCH', `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/status`, { status });
    }
  }

  const LEADER_FAULTS = {
    killed: ({ child }) => child.kill('SIGKILL'),
    frozen: ({ child }) => child.kill('SIGSTOP'),
    'pods-broken': () => between.refuse(/\/pods\?/),
    'pods-silent': () => between.silence('pods'),
  };
  for (const [fault, begin] of Object.entries(LEADER_FAULTS)) {
    test(`with the leader ${fault}, failing pods use up the budget, and the slot that is left is given`, async () => {
      const leader = await webhook.start(between);
      const pods = await guarded(fault, 3);
      const other = await webhook.start();
      assert.equal((await ask(other, [{ ...eviction(pods[9]), dryRun: true }]))[0].allowed, true);
      begin(leader);
      await fail(pods.slice(0, 2));
      await sleep(5100);
      assert.equal(await admitted(other, pods.slice(2)), 1);
    });
  }

  test('a leader whose watch is broken hands the Lease on', async () => {
    const leader = await webhook.start(between);
    await webhook.leader();
    const other = await webhook.start();
    between.refuse(/\/nodes\?/);
    await until('the other to lead', () => other.metric('leader'), 14);
    assert.equal(await leader.metric('leader'), 0);
  });

  test('a new namespace is guarded despite a broken watch, and a replica that missed its budget leaves it so', async () => {
    const first = await webhook.start(between);
    between.refuse(/\/nodes\?/);
    await until('the watch to break', () => first.metric('broken_watches'));
    await cluster.namespace('early');
    await cluster.apply(manifest('early', k.budget('web', { ...k.byApp('web'), maxUnavailable: 1 })));
    await webhook.guards('early');

    between.silence('podunavailablebudgets');
    const other = await webhook.start();
    await cluster.namespace('missed');
    await cluster.apply(manifest('missed', k.budget('web', { ...k.byApp('web'), maxUnavailable: 1 })));
    await webhook.guards('missed');
    await other.stop();
    await until('the check', () => between.requests.some((line) => line.includes('/missed/workloadspreads')), 20);
    await sleep(500);
    assert.ok((await webhook.reached()).includes('missed'));
  });

  test('a lone replica that does not lead yet counts for itself', async () => {
    const first = await webhook.start();
    const pods = await guarded('lone', 3);
    first.child.kill('SIGKILL');
    await fail(pods.slice(0, 2));
    const lone = await webhook.start();
    assert.deepEqual([await admitted(lone, pods.slice(2)), await lone.metric('leader')], [1, 0]);
  });

  test('with silent watches, a tightened budget, a new budget, a scale-up and new labels all count', async () => {
    const replica = await webhook.start(between);
    const namespaces = ['tightened', 'added', 'scaled', 'relabelled'];
    const [tightened, added, scaled, relabelled] = await Promise.all(namespaces.map((name) => guarded(name, 7)));
    await cluster.apply(
      manifest('relabelled', k.budget('primary', { selector: { matchLabels: { role: 'primary' } }, minAvailable: 1 })),
    );
    await sleep(500);
    between.silence('(podunavailablebudgets|pods|deployments|replicasets)');
    await cluster.must('PATCH', budgetOf('tightened'), { spec: { maxUnavailable: 1 } });
    await cluster.apply(manifest('added', k.budget('strict', { ...k.byApp('web'), maxUnavailable: 2 })));
    await cluster.must('PATCH', '/apis/apps/v1/namespaces/scaled/deployments/web', { spec: { replicas: 14 } });
    const primary = `/api/v1/namespaces/relabelled/pods/${relabelled[0].metadata.name}`;
    await cluster.must('PATCH', primary, { metadata: { labels: { role: 'primary' } } });
    await sleep(5100);
    const counts = [tightened, added, scaled, relabelled.slice(0, 1)].map((pods) => admitted(replica, pods));
    assert.deepEqual(await Promise.all(counts), [1, 2, 3, 0]);
    await until('the silence to be noticed', () =>
      replica.log().some(({ failure }) => /has not brought/.test(failure)),
    );
  });

  test('a replica that cannot read answers 429, and reads nothing while no budget is spent', async () => {
    const replica = await webhook.start(between);
    const pods = await guarded('unread', 3);
    const lists = () => between.requests.filter((line) => /^GET .*\/namespaces\/unread\/pods\?/.test(line)).length;
    assert.equal(lists(), 0);
    between.refuse(/^GET .*\/namespaces\/unread\/pods\?/);
    assert.equal((await ask(replica, [eviction(pods[0])]))[0].status.code, 429);
    between.heal();
    const before = lists();
    assert.equal(await admitted(replica, pods), 3);
    assert.ok(lists() - before <= 2, `${lists() - before} lists`);
  });

  test('a namespace whose list hangs delays no other, no probe, and no deletion that cannot wait', async () => {
    const replica = await webhook.start(between);
    const [hung, other] = await Promise.all([guarded('hung', 3), guarded('other', 3)]);
    between.stall(/^GET .*\/namespaces\/hung\/pods\?/);
    const order = [];
    const waiting = ask(replica, hung.map(eviction)).finally(() => order.push('hung'));
    await until('the list', () => between.requests.some((line) => line.includes('/namespaces/hung/pods?')));
    const userInfo = { username: 'system:serviceaccount:kube-system:namespace-controller' };
    const [urgent] = await ask(replica, [{ ...deletion(hung[0]), userInfo }]);
    order.push(urgent.allowed, await admitted(replica, other), (await replica.get('/healthz')).ok);
    assert.ok((await waiting).every(({ status }) => status.code === 429));
    assert.deepEqual(order, [true, 3, true, 'hung']);
  });

  test('a spread that cannot be written refuses no disruption', async () => {
    const replica = await webhook.start(between);
    await guarded('unwritten', 2);
    const subsets = [{ name: 'a', maxReplicas: 10 }];
    await cluster.apply(manifest('unwritten', k.spread('web', { targetRef: k.refTo(web), subsets })));
    await until('the adoption', async () => (await cluster.pods('unwritten')).every(k.subsetOf));
    between.refuse(/^PATCH .*\/workloadspreads\//);
    const answers = await ask(replica, (await cluster.pods('unwritten')).map(deletion));
    const allowed = answers.filter((answer) => answer.allowed);
    assert.equal(allowed.length, 2);
    for (const { warnings } of allowed) assert.match(`${warnings}`, /did not free the pod's place/);
  });

  test('a budget that cannot be written stops only its own pods', async () => {
    const replica = await webhook.start(between);
    await guarded('apart', 2);
    const db = await cluster
      .hold('apart', false)
      .then(() => cluster.deploy('apart', k.workload('Deployment', 'db', 3)));
    await cluster.apply(manifest('apart', k.budget('db', { targetRef: k.refTo(db), maxUnavailable: 2 })));
    between.refuse(/^PATCH .*\/podunavailablebudgets\/web\//);
    const pods = await cluster.pods('apart');
    const answers = await ask(replica, pods.map(eviction));
    const gone = pods.filter((_, index) => answers[index].allowed);
    assert.deepEqual(
      gone.map(({ metadata }) => metadata.labels.app),
      ['db', 'db'],
    );
  });
});
