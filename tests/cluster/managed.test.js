// What managed clusters ask of a webhook and of a client.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlane, freePorts, manifest, stop, tether, until } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, install, podballast, render, withHelm } from '../support/webhook.js';

describe('on a managed cluster', withHelm, () => {
  let cluster, webhook;
  const guard = async (namespace) => {
    await cluster.namespace(namespace);
    await cluster.apply(manifest(namespace, k.budget('web', { ...k.byApp('web'), maxUnavailable: 1 })));
    await webhook.guards(namespace);
  };
  before(async () => {
    cluster = await controlPlane();
    webhook = await install(cluster);
    await webhook.start();
    await guard('shop');
    const targetRef = k.refTo(k.workload('Deployment', 'web'));
    await cluster.apply(manifest('shop', k.spread('web', { targetRef, subsets: [{ name: 'a' }] })));
    await until('the rule for new pods', async () => (await webhook.reached('mutating', 'placement')).length > 0);
  });
  after(async () => {
    await webhook?.uninstall();
    await cluster.stop();
  });

  test("the requirements that AKS adds to a webhook's namespaces stay, and cause no write", async () => {
    const path = `${CONFIGURATIONS}/validatingwebhookconfigurations/podballast`;
    const added = [
      { key: 'control-plane', operator: 'NotIn', values: ['true'] },
      { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] },
    ];
    const stored = await cluster.must('GET', path);
    for (const { namespaceSelector } of stored.webhooks) (namespaceSelector.matchExpressions ??= []).unshift(...added);
    const { metadata } = await cluster.must('PUT', path, stored);
    await sleep(3000);
    assert.equal((await cluster.must('GET', path)).metadata.resourceVersion, metadata.resourceVersion);
    await guard('other');
    for (const { namespaceSelector } of (await cluster.must('GET', path)).webhooks)
      assert.deepEqual(namespaceSelector.matchExpressions.slice(-2), added);
  });

  test('its service account cannot point its webhooks at anything else', async () => {
    const rule = (resource, operation = 'CREATE') => ({
      rules: [{ operations: [operation], resources: [resource], apiGroups: [''], apiVersions: ['v1'] }],
    });
    const within = (...values) => ({
      namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] },
    });
    for (const [kind, name, change, expected] of [
      ['mutating', 'placement', within('shop', 'third'), /^$/],
      ['mutating', 'placement', rule('secrets'), /only at pods/],
      ['mutating', 'placement', rule('pods', 'UPDATE'), /only at pods/],
      ['validating', 'disruption', rule('pods/exec', 'CONNECT'), /only at pods/],
      ['validating', 'doctor', rule('pods'), /only its webhooks for pods/],
      ['mutating', 'placement', within('kube-system'), /leave out kube-system/],
      ['mutating', 'placement', { namespaceSelector: { matchExpressions: null } }, /must name the namespaces/],
      ['mutating', 'placement', { clientConfig: { service: { name: 'other' } } }, /may change only/],
      ['validating', 'protection', { objectSelector: { matchExpressions: null } }, /may change only/],
      [
        'mutating',
        'another',
        {
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { service: { namespace: 'a', name: 'b' } },
        },
        /may change only/,
      ],
    ]) {
      const patch = JSON.stringify({ webhooks: [{ name: `${name}.podballast.dev`, ...change }] });
      const flags = ['--dry-run=server', '--as=system:serviceaccount:podballast:podballast'];
      const { stderr } = await cluster.kubectl([
        'patch',
        `${kind}webhookconfiguration`,
        'podballast',
        '-p',
        patch,
        ...flags,
      ]);
      assert.match(stderr, expected, patch);
    }
  });

  test("the chart listens where a private GKE cluster reaches it, and never on the kubelet's port of the host", () => {
    const pod = (values) => render(values).find(({ kind }) => kind === 'Deployment').spec.template.spec;
    for (const [values, port] of [
      [{}, 10250],
      [{ hostNetwork: true }, 8443],
      [{ port: 9443 }, 9443],
    ]) {
      const {
        hostNetwork,
        containers: [{ args, ports }],
      } = pod(values);
      assert.deepEqual(
        [hostNetwork, args.includes(`--listen=:${port}`), ports[0].containerPort],
        [values.hostNetwork, true, port],
      );
    }
    assert.throws(() => pod({ hostNetwork: true, port: 10250 }), /the kubelet's/);
  });

  test('a bare port is served on IPv4 and IPv6', async () => {
    const port = await freePorts(1);
    const child = spawn(
      `${root}dist/podballast`,
      ['serve', '--controller-only', '-n', 'podballast', `--health-listen=:${port}`],
      { stdio: 'ignore' },
    );
    tether(child);
    const loopback = Object.values(networkInterfaces())
      .flat()
      .filter(({ internal }) => internal);
    for (const host of loopback.map(({ address, family }) => (family === 'IPv6' ? `[${address}]` : address)))
      await until(
        host,
        () =>
          fetch(`http://${host}:${port}/healthz`).then(
            ({ ok }) => ok,
            () => false,
          ),
        10,
      );
    await stop(child);
    assert.ok(loopback.length > 0);
  });

  async function statusWith(change) {
    const kubeconfig = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
    change(kubeconfig.clusters[0].cluster, kubeconfig.users[0]);
    writeFileSync(`${cluster.folder}/changed`, JSON.stringify(kubeconfig));
    const { stdout, stderr } = await podballast('status', '-n', 'shop', '--kubeconfig', `${cluster.folder}/changed`);
    assert.match(stdout, /shop +PodUnavailableBudget +web/, stderr);
  }

  test('a kubeconfig may use a SOCKS proxy', async () => {
    let connections = 0;
    const proxy = createServer(async (client) => {
      client.on('error', () => {});
      await once(client, 'data');
      client.write(Buffer.of(5, 0));
      const [request] = await once(client, 'data');
      client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
      connections++;
      client.pipe(connect(request.readUInt16BE(request.length - 2), '127.0.0.1').on('error', () => {})).pipe(client);
    });
    await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
    await statusWith((server) => (server['proxy-url'] = `socks5://127.0.0.1:${proxy.address().port}`));
    assert.ok(connections > 0);
  });

  test('a kubeconfig may hold an OIDC token', async () => {
    // A service account's token is a JWT that this API server accepts.
    const { stdout } = await cluster.kubectl(['create', 'token', '-n', 'podballast', 'podballast']);
    await statusWith(
      (_, entry) => (entry.user = { 'auth-provider': { name: 'oidc', config: { 'id-token': stdout.trim() } } }),
    );
  });
});
