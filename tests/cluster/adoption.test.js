// What makes `podballast serve` safe to install: the chart, audit mode, certificates, and standing back for Kruise.
import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, readFileSync } from 'node:fs';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { after, afterEach, before, describe, test } from 'node:test';
import tls from 'node:tls';
import { controlPlane, manifest, until } from '../support/control-plane.js';
import { cli, root } from '../support/module.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, install, issue, render, withHelm } from '../support/webhook.js';

describe('adopting podballast serve', withHelm, () => {
  let cluster, webhook;
  const web = k.workload('Deployment', 'web', 3);
  const BUDGET = '/apis/policy.kruise.io/v1beta1/namespaces/shop/podunavailablebudgets/web';
  const tryEviction = async () => cluster.evict((await cluster.pods('shop'))[0], '?dryRun=All');
  const isEnforced = (expected) =>
    until(`evictions to get ${expected}`, async () => (await tryEviction()).code === expected, 20);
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

  test('the chart renders the same each time, holds no definition, and refuses a misspelt value', () => {
    assert.deepEqual(render(), render());
    assert.ok(render({ installCRDs: true }).every(({ kind }) => kind !== 'CustomResourceDefinition'));
    const issued = render({ certManager: { enabled: true } });
    assert.deepEqual(
      issued
        .map(({ kind }) => kind)
        .filter((kind) => /Issuer|Certificate|Secret/.test(kind))
        .sort(),
      ['Certificate', 'Issuer'],
    );
    assert.throws(() => render({ audti: true }), /audti/);
  });

  test('definitions are installed only when asked for, and keep every field in both versions', async () => {
    webhook = await install(cluster, { installCRDs: false });
    await (await webhook.start()).stop();
    assert.equal((await cluster.kubectl(['get', 'crd', '-o', 'name'])).stdout, '');
    await webhook.uninstall();
    webhook = await install(cluster);
    await (await webhook.start()).stop();

    const { items } = JSON.parse(readFileSync(`${root}examples/real/cluster.json`, 'utf8'));
    const term = { matchExpressions: [{ key: 'zone', operator: 'In', values: ['a'] }] };
    const full = k.spread('full', {
      targetRef: k.refTo(web),
      targetFilter: { ...k.byApp('web'), replicasPathList: ['spec.replicas'] },
      scheduleStrategy: {
        type: 'Adaptive',
        adaptive: { disableSimulationSchedule: true, rescheduleCriticalSeconds: 9 },
      },
      subsets: [
        {
          name: 'a',
          maxReplicas: '20%',
          requiredNodeSelectorTerm: term,
          preferredNodeSelectorTerms: [{ weight: 1, preference: term }],
        },
        {
          name: 'b',
          requiredNodeSelector: term,
          preferredNodeSelector: [{ weight: 1, preference: term }],
          tolerations: [{ operator: 'Exists', tolerationSeconds: 3, effect: 'NoExecute' }],
          patch: { spec: { anything: [{ $patch: 'delete' }] } },
        },
      ],
    });
    for (const object of [full, ...items.filter(({ kind }) => /^(PodUnavailableBudget|WorkloadSpread)$/.test(kind))]) {
      for (const version of ['v1alpha1', 'v1beta1']) {
        const apiVersion = `${object.apiVersion.split('/')[0]}/${version}`;
        const path = `/apis/${apiVersion}/namespaces/shop/${object.kind.toLowerCase()}s?dryRun=All&fieldValidation=Strict`;
        assert.deepEqual(
          (await cluster.must('POST', path, { ...manifest('shop', object), apiVersion })).spec,
          object.spec,
        );
      }
    }
    await cluster.apply(manifest('shop', k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 0 })));
  });

  test('an audit allows everything, changes nothing, and says what it would have done', async () => {
    await cluster.apply(
      manifest('shop', k.spread('web', { targetRef: k.refTo(web), subsets: [{ name: 'a', maxReplicas: 9 }] })),
    );
    webhook = await install(cluster, { audit: true });
    const replica = await webhook.start();
    await webhook.guards('shop');
    const { status, stderr } = await cluster.kubectl([
      'delete',
      'pod',
      '-n',
      'shop',
      (await cluster.pods('shop'))[0].metadata.name,
    ]);
    assert.equal(status, 0);
    assert.match(stderr, /Warning: podballast would deny this: .*has no slot left/);
    await until('the replacement', () => replica.metric('decisions_total{mode="audit",allowed="true",reason="Placed"'));
    await cluster.settled('shop', web);
    assert.deepEqual((await cluster.pods('shop')).filter(k.subsetOf), []);
    assert.equal((await cluster.must('GET', BUDGET)).status, undefined);
    assert.ok(replica.log().some(({ mode, reason }) => mode === 'audit' && reason === 'BudgetExhausted'));
    assert.deepEqual(
      replica.log().filter(({ level }) => level !== 'INFO'),
      [],
    );
  });

  test('alone, the controller keeps statuses and registers nothing', async () => {
    webhook = await install(cluster, { controllerOnly: true });
    await webhook.start();
    await until('the status', async () => (await cluster.must('GET', BUDGET)).status?.currentAvailable === 3);
    await until('the adoption', async () => (await cluster.pods('shop')).every(k.subsetOf));
    assert.deepEqual((await cluster.must('GET', `${CONFIGURATIONS}/validatingwebhookconfigurations`)).items, []);
  });

  async function served(replica) {
    const socket = tls.connect({ host: '127.0.0.1', port: new URL(replica.url).port, rejectUnauthorized: false });
    await once(socket, 'secureConnect');
    const { fingerprint256 } = socket.getPeerCertificate();
    socket.end();
    return fingerprint256;
  }

  test('it makes a certificate that the API server trusts, and another when the Secret is emptied', async () => {
    webhook = await install(cluster, {}, { ownCertificate: true });
    const replica = await webhook.start();
    await isEnforced(429);
    const first = await served(replica);
    await cluster.must('PATCH', '/api/v1/namespaces/podballast/secrets/podballast', { data: null });
    await until('another certificate', async () => (await served(replica)) !== first);
    await isEnforced(429);
  });

  test('bad requests are refused, and certificate files are read again when they change', async () => {
    webhook = await install(cluster);
    const { folder } = cluster;
    const replica = await webhook.start();
    const post = async (body) => {
      const request = https.request(`${replica.url}${await webhook.path()}`, {
        method: 'POST',
        ca: readFileSync(`${folder}/ca.crt`),
      });
      const [response] = await once(request.on('error', () => {}).end(body), 'response');
      return `${response.statusCode} ${await text(response)}`;
    };
    assert.match(await post('{"request":{"uid":7}}'), /^400 .*request.uid: expected a string/);
    assert.match(await post('{"request":{"uid":"a"}}'), /^200 .*"allowed":false.*"code":400.*this field is required/);
    assert.match(await post(' '.repeat((7 << 20) + 1)), /^413/);

    await issue(folder, 'new', 'subjectAltName=IP:127.0.0.1,DNS:localhost');
    const old = await served(replica);
    copyFileSync(`${folder}/new.crt`, `${folder}/service.crt`);
    await until('the mismatch to be seen', () =>
      replica.log().some(({ failure }) => failure?.includes('do not make a pair')),
    );
    assert.equal(await served(replica), old);
    copyFileSync(`${folder}/new.key`, `${folder}/service.key`);
    const { fingerprint256 } = new X509Certificate(readFileSync(`${folder}/new.crt`));
    await until('the new certificate', async () => (await served(replica)) === fingerprint256);
    assert.match(
      cli(['serve', '--listen=127.0.0.1:0', '--tls-cert=none.crt', '--tls-key=none.key']).stderr,
      /none.crt/,
    );
  });

  test("it stands back for each feature that Kruise's registration and gates show, in both directions", async () => {
    webhook = await install(cluster);
    const replica = await webhook.start();
    const enforces = (expected) =>
      until(
        `${expected} to be enforced`,
        async () => {
          const flags = await Promise.all(
            ['budget', 'spread', 'protection'].map((name) => replica.metric(`enforcing{feature="${name}"`)),
          );
          return `${flags}` === expected;
        },
        20,
      );
    await isEnforced(429);

    // These have no rules, so they are never called.
    const registration = (kind, ...names) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: `${kind}WebhookConfiguration`,
      metadata: { name: `kruise-${kind.toLowerCase()}-webhook-configuration` },
      webhooks: names.map((name) => ({
        name,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { service: { namespace: 'kruise-system', name: 'kruise' } },
      })),
    });
    const manager = (gates, image = 'kruise-manager:v1.9.0') => {
      const deployment = k.workload('Deployment', 'kruise-controller-manager', 1);
      deployment.spec.template.spec.containers = [{ name: 'manager', image, args: [`--feature-gates=${gates}`] }];
      return deployment;
    };
    await cluster.apply(
      registration('Mutating', 'mpod.kb.io'),
      registration('Validating', 'vpod.kb.io', 'vservice.kb.io'),
    );
    await enforces('0,0,0');
    await isEnforced(201);
    assert.ok(replica.log().some(({ message }) => message.includes('PodUnavailableBudgetDeleteGate=false')));

    await cluster.namespace('kruise-system');
    await cluster.deploy('shop', manager('AllBeta=false'));
    await cluster.deploy('kruise-system', manager('AllBeta=true,PodUnavailableBudgetDeleteGate=false'));
    await enforces('1,0,0');
    await cluster.deploy('kruise-system', manager('WorkloadSpread=false'));
    await enforces('0,1,1');
    await cluster.deploy('kruise-system', manager('WorkloadSpread=false', 'mirror:5000/kruise-manager:v1.7.4'));
    await enforces('0,1,0');
    await cluster.kubectl([
      'delete',
      'mutatingwebhookconfiguration/kruise-mutating-webhook-configuration',
      'validatingwebhookconfiguration/kruise-validating-webhook-configuration',
    ]);
    await enforces('1,1,1');
  });
});
