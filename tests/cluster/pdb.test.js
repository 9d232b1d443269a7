// PodDisruptionBudgets that guard deletions, with two replicas of `podballast serve` on a real control plane.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlane, manifest, run, until } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, install, withHelm } from '../support/webhook.js';

describe('a PodDisruptionBudget that guards deletions', withHelm, () => {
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

  const stored = (namespace) => cluster.must('GET', `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets/web`);
  const remove = ({ metadata: { namespace, name } }) =>
    cluster.call('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}`);
  const change = (namespace, { kind }, spec) =>
    cluster.must('PATCH', `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/web`, { spec });

  async function reached() {
    const { webhooks } = await cluster.must('GET', `${CONFIGURATIONS}/validatingwebhookconfigurations/podballast`);
    const { rules, namespaceSelector } = webhooks.find(({ name }) => name === 'deletion.podballast.dev');
    return rules ? namespaceSelector.matchExpressions[0].values : [];
  }

  async function prepare(namespace, workload, limit) {
    await cluster.namespace(namespace);
    await cluster.deploy(namespace, workload);
    const budget = k.disruptionBudget('web', { ...k.byApp('web'), ...limit }, k.options({ protect: 'DELETE' }));
    await cluster.apply(manifest(namespace, budget));
    await until('the rules to reach it', async () => (await reached()).includes(namespace));
    await until('its status', async () => (await stored(namespace)).status.currentHealthy === workload.spec.replicas);
    await sleep(500);
    return workload;
  }

  test('storms of deletions and evictions admit exactly its limit', async (t) => {
    const web = await prepare('storm', k.workload('Deployment', 'web', 40), { maxUnavailable: 5 });
    assert.deepEqual(await webhook.reached(), [], 'evictions and updates are not sent to podballast');
    // Evictions skip the webhook and would win every slot, so they are sent a few milliseconds apart.
    for (const gap of [0, 4, 8, 16, 32]) {
      await until('every slot', async () => (await stored('storm')).status.disruptionsAllowed === 5);
      await cluster.hold('storm');
      const pods = (await cluster.pods('storm')).filter(({ metadata }) => !metadata.deletionTimestamp);
      const codes = await Promise.all(
        pods.map(async (pod, i) => (await (i % 2 ? remove(pod) : sleep(gap * i).then(() => cluster.evict(pod)))).code),
      );
      const [deleted, evicted, refused] = [200, 201, 429].map((code) => codes.filter((own) => own === code).length);
      t.diagnostic(`${deleted} deleted, ${evicted} evicted`);
      assert.deepEqual([deleted + evicted, refused], [5, 35], `${codes}`);
      assert.equal((await stored('storm')).status.conditions[0].type, 'DisruptionAllowed');
      await cluster.hold('storm', false);
      await cluster.settled('storm', web);
    }
  });

  for (const kind of ['Deployment', 'StatefulSet']) {
    test(`a ${kind} still rolls, scales below the minimum, and can be deleted`, async () => {
      const namespace = kind.toLowerCase();
      const web = await prepare(namespace, k.workload(kind, 'web', 5), { minAvailable: 4 });
      await change(namespace, web, { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } });
      await cluster.settled(namespace, web);
      await change(namespace, web, { replicas: 2 });
      await until('two pods', async () => (await cluster.pods(namespace)).length === 2);
      const [pod] = await cluster.pods(namespace);
      assert.equal(pod.spec.containers[0].image, 'app:2');
      assert.equal((await remove(pod)).code, 429);
      const canI = await run(`${root}dist/podballast`, ['can-i', 'delete', `${namespace}/${pod.metadata.name}`]);
      assert.match(canI.stdout, /^no.*PodDisruptionBudget/);
      await cluster.must('DELETE', `/apis/apps/v1/namespaces/${namespace}/${namespace}s/web`);
      await until('no pods', async () => (await cluster.pods(namespace)).length === 0);
    });
  }

  test('a ReplicaSet that has backed off is told when new pods free its slots', async () => {
    const strategy = { rollingUpdate: { maxUnavailable: '100%' } };
    const web = await prepare('backoff', k.workload('Deployment', 'web', 4, { spec: { strategy } }), {
      maxUnavailable: 1,
    });
    const old = async () => (await cluster.pods('backoff')).filter(({ spec }) => spec.containers[0].image === 'app:1');
    await cluster.hold('backoff');
    await change('backoff', web, { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } });
    await until('one pod to go', async () => (await old()).length === 3);
    // Each change to a pod brings a refusal, and each refusal doubles the ReplicaSet's wait.
    const path = `/api/v1/namespaces/backoff/pods/${(await old())[0].metadata.name}`;
    for (const round of k.range(20))
      await Promise.all([cluster.must('PATCH', path, { metadata: { labels: { round: `${round}` } } }), sleep(50)]);
    // A retry that was scheduled earlier is still due.
    await sleep(11_000);
    await cluster.hold('backoff', false);
    await until('the old pods to go', async () => (await old()).length === 0, 30);
  });

  test('another digest in the status shows an update only once the API server has counted a change', async () => {
    const web = k.workload('Deployment', 'web', 2);
    web.spec.template.spec.containers[0].image = 'app@sha256:index';
    await prepare('pinned', web, { minAvailable: 2 });
    await cluster.hold('pinned');
    await sleep(500);
    const [pod] = await cluster.pods('pinned');
    const path = `/api/v1/namespaces/pinned/pods/${pod.metadata.name}`;
    const reported = { ...pod.status.containerStatuses[0], image: 'sha256:config', imageID: 'app@sha256:platform' };
    await cluster.must('PATCH', `${path}/status`, { status: { containerStatuses: [reported] } });
    await cluster.must('PATCH', path, { metadata: { labels: { team: 'shop' } } });
    assert.equal((await remove(pod)).code, 429);
    await cluster.kubectl(['set', 'image', '-n', 'pinned', `pod/${pod.metadata.name}`, 'app=app@sha256:next']);
    assert.equal((await remove(pod)).code, 200);
  });

  test('beside a PodUnavailableBudget, one webhook charges both', async () => {
    await prepare('both', k.workload('Deployment', 'web', 4), { maxUnavailable: 1 });
    await cluster.apply(manifest('both', k.budget('web', { ...k.byApp('web'), maxUnavailable: 3 })));
    await webhook.guards('both');
    assert.ok(!(await reached()).includes('both'));
    await cluster.hold('both');
    const answers = await Promise.all((await cluster.pods('both')).map(remove));
    assert.deepEqual(answers.map(({ code }) => code).sort(), [200, 429, 429, 429]);
  });

  test('it is enforced while Kruise handles the other budgets', async () => {
    const kruise = {
      name: 'vpod.kb.io',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace: 'kruise-system', name: 'kruise-webhook-service' } },
    };
    await cluster.must('POST', `${CONFIGURATIONS}/validatingwebhookconfigurations`, {
      metadata: { name: 'kruise-validating-webhook-configuration' },
      webhooks: [kruise],
    });
    for (const replica of webhook.running()) {
      await until('budgets to be audited', async () => (await replica.metric('enforcing{feature="budget"}')) === 0);
    }
    await cluster.hold('storm');
    const pods = (await cluster.pods('storm')).filter(({ metadata }) => !metadata.deletionTimestamp);
    const answers = await Promise.all(pods.slice(0, 12).map(remove));
    assert.equal(answers.filter(({ code }) => code === 200).length, 5);
  });
});
