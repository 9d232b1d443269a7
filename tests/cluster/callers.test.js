// Under the chart, only the API server can make the webhook write, and some requests never reach it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { after, afterEach, before, describe, test } from 'node:test';
import { controlPlane, manifest, run, until } from '../support/control-plane.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, install, issue, render, withHelm } from '../support/webhook.js';
import { eviction } from './harness/review.mjs';

describe('who reaches podballast serve', withHelm, () => {
  let cluster, webhook;
  const web = k.workload('Deployment', 'web', 8);
  const BUDGET = '/apis/policy.kruise.io/v1beta1/namespaces/shop/podunavailablebudgets/web';
  before(async () => {
    cluster = await controlPlane();
    await cluster.namespace('shop');
    await cluster.deploy('shop', web);
  });
  afterEach(async () => {
    await webhook?.uninstall();
    webhook = undefined;
  });
  after(() => cluster.stop());

  async function guard(values) {
    webhook = await install(cluster, values);
    const replica = await webhook.start();
    await cluster.apply(manifest('shop', k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 1 })));
    await webhook.guards('shop');
    return replica;
  }

  /** The HTTP status for a review of an eviction that is sent straight to a replica. */
  async function send(replica, path, { dryRun = true, identity } = {}) {
    const read = (file) => readFileSync(`${cluster.folder}/${file}`);
    const own = identity && { cert: read(`${identity}.crt`), key: read(`${identity}.key`) };
    const request = https.request(`${replica.url}${path}`, {
      method: 'POST',
      ca: read('ca.crt'),
      agent: false,
      ...own,
    });
    const review = { request: { uid: 'a', ...eviction((await cluster.pods('shop'))[0]), dryRun } };
    const [response] = await once(request.end(JSON.stringify(review)), 'response');
    return response.resume().statusCode;
  }

  test('a review without the secret holds no slot, and a secret stops working soon after it is replaced', async () => {
    const [first, second] = [await guard(), await webhook.start()];
    const path = await webhook.path();
    assert.match(path, /^\/validate\/\d+-[0-9a-f]{32}$/);
    for (const guess of ['/validate', '/mutate', '/validate/', path.replace(/.$/, 'x')]) {
      assert.equal(await send(first, guess, { dryRun: false }), 403);
    }
    assert.equal(await first.metric('refused_callers_total'), 4);
    assert.equal((await cluster.must('GET', BUDGET)).status.disruptedPods, undefined);

    // Its age is part of a secret, so this one is due in 3 s.
    const aging = `/validate/${Math.floor(Date.now() / 1000) - 117}-${'a'.repeat(32)}`;
    const configuration = `${CONFIGURATIONS}/validatingwebhookconfigurations/podballast`;
    const { metadata, webhooks } = await cluster.must('GET', configuration);
    for (const { clientConfig } of webhooks) clientConfig.service.path = aging;
    await cluster.must('PATCH', configuration, { metadata: { resourceVersion: metadata.resourceVersion }, webhooks });
    const [pod] = await cluster.pods('shop');
    await until('the next secret', async () => {
      assert.equal((await cluster.evict(pod, '?dryRun=All')).code, 201);
      return (await webhook.path()) !== aging;
    });
    assert.deepEqual([await send(first, aging), await send(second, aging)], [200, 200]);
    await until('the old secret to end', async () => (await send(second, aging)) === 403, 30);
    assert.equal(await send(second, path), 403);
    assert.equal((await cluster.evict(pod, '?dryRun=All')).code, 201);
    const secret = (await webhook.path()).split('-').at(-1);
    assert.ok(![first, second].some((replica) => JSON.stringify(replica.log()).includes(secret)));
  });

  test('with an authority for clients, a review needs a certificate that it signed', async () => {
    const { folder } = cluster;
    await issue(folder, 'signed', 'extendedKeyUsage=clientAuth');
    const selfSigned = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout other.key -out other.crt';
    await run('openssl', selfSigned.split(' '), { cwd: folder });
    const replica = await guard({ clientCA: readFileSync(`${folder}/ca.crt`, 'utf8') });
    const path = await webhook.path();
    assert.deepEqual([await send(replica, path, { identity: 'signed' }), await send(replica, path)], [200, 403]);
    await assert.rejects(send(replica, path, { identity: 'other' }));
  });

  test('while it is down, deletions that cannot wait and those of exempt users pass', async () => {
    const odd = `o'brien "\\ <ops>`;
    await guard({ settings: { exempt: { users: [odd], groups: ['sre'] } } });
    await cluster.kubectl(['create', 'configmap', '-n', 'shop', 'kept']);
    await cluster.kubectl(['label', 'configmap', '-n', 'shop', 'kept', 'policy.kruise.io/delete-protection=Always']);
    await webhook.stopAll();
    const [pod] = await cluster.pods('shop');
    const passes = async (object, ...flags) =>
      (await cluster.kubectl(['delete', '-n', 'shop', object, '--dry-run=server', ...flags])).status === 0;
    const as = (user, ...groups) => [
      `--as=${user}`,
      ...['system:masters', ...groups].map((one) => `--as-group=${one}`),
    ];
    const name = `pod/${pod.metadata.name}`;
    for (const object of [name, 'configmap/kept']) {
      const users = [as('someone'), as(odd), as('someone', 'sre')];
      assert.deepEqual(await Promise.all(users.map((flags) => passes(object, ...flags))), [false, true, true]);
    }
    assert.equal(await passes(name, ...as('system:serviceaccount:kube-system:namespace-controller')), true);
    for (const [reason, status, expected] of [
      ['PreemptionByScheduler', 'True', true],
      ['DeletionByTaintManager', 'True', true],
      ['DeletionByPodGC', 'True', true],
      ['DeletionByTaintManager', 'False', false],
      ['EvictionByEvictionAPI', 'True', false],
    ]) {
      const conditions = [
        ...pod.status.conditions,
        { type: 'DisruptionTarget', status, reason, lastTransitionTime: k.iso(Date.now()) },
      ];
      await cluster.must('PATCH', `/api/v1/namespaces/shop/pods/${pod.metadata.name}/status`, {
        status: { conditions },
      });
      assert.equal(await passes(name), expected, `${reason} ${status}`);
    }
  });

  test('its replicas are spread over zones', () => {
    const { spec } = render().find(({ kind }) => kind === 'Deployment').spec.template;
    assert.equal(spec.topologySpreadConstraints[0].topologyKey, 'topology.kubernetes.io/zone');
  });
});
