// Runs the real policy-server on loopback with the shipped manifests' rules and RBAC, and registers it as a webhook.
import { spawn } from 'node:child_process';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import { freePorts, stop, tether, until } from './control-plane.js';
import { root } from './module.js';

/**
 * `modules` are further modules, by name. `variants` are further copies of the shipped policies, by name, each as
 * `{ of, ...changes to its spec }`.
 */
export async function policyServer(cluster, modules = {}, variants = {}) {
  const { folder } = cluster;
  const port = await freePorts(2);
  const shipped = ['budget', 'spread', 'protection'].map((name) => {
    const [{ spec }, ...rbac] = parseAllDocuments(readFileSync(`${root}policies/${name}/policy.yaml`, 'utf8')).map(
      (document) => document.toJS(),
    );
    return { name, spec, rbac };
  });
  await cluster.call('POST', '/api/v1/namespaces', { metadata: { name: 'kubewarden' } });
  await cluster.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'kubewarden', name: 'policy-server' } },
    ...shipped.flatMap(({ rbac }) => rbac),
  );
  const kubeconfig = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
  kubeconfig.users[0].user.token = (
    await cluster.kubectl(['create', 'token', '-n', 'kubewarden', 'policy-server', '--duration=3h'])
  ).stdout.trim();

  const entry = (module, { mode, mutating, contextAwareResources, settings, timeoutEvalSeconds }) => ({
    policyMode: mode,
    settings,
    timeoutEvalSeconds,
    module: `file://${module}`,
    allowedToMutate: mutating,
    contextAwareResources,
    hostCapabilities: ['kubernetes/*'],
  });
  const copies = Object.entries(variants).map(([name, { of, ...changes }]) => ({
    name,
    of,
    spec: { ...shipped.find((one) => one.name === of).spec, ...changes },
  }));
  const all = [...shipped, ...copies];
  const policies = [
    ...all.map(({ name, of = name, spec }) => [name, entry(`${root}dist/policies/${of}.wasm`, spec)]),
    ...Object.entries(modules).map(([name, module]) => [name, entry(module, shipped[0].spec)]),
  ];
  for (const [file, content] of Object.entries({
    'policies.yml': Object.fromEntries(policies),
    'trust.json': {},
    'server.kubeconfig': kubeconfig,
  })) {
    writeFileSync(`${folder}/${file}`, JSON.stringify(content));
  }
  const flags = {
    addr: '127.0.0.1',
    port,
    'readiness-probe-port': port + 1,
    'cert-file': 'tls.crt',
    'key-file': 'tls.key',
    policies: 'policies.yml',
    'sigstore-trust-config': 'trust.json',
    'log-level': 'warn',
  };
  const log = openSync(`${folder}/policy-server.log`, 'w');
  const server = spawn(
    process.env.POLICY_SERVER,
    Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    {
      cwd: folder,
      env: { ...process.env, KUBECONFIG: `${folder}/server.kubeconfig` },
      stdio: ['ignore', log, log],
    },
  );
  tether(server);
  await until('policy-server', () => {
    if (server.exitCode !== null) throw new Error(readFileSync(`${folder}/policy-server.log`, 'utf8'));
    return fetch(`http://127.0.0.1:${port + 1}/readiness`).then(
      ({ ok }) => ok,
      () => false,
    );
  });

  const url = (name) => `https://127.0.0.1:${port}/validate/${name}`;
  const caBundle = readFileSync(`${folder}/ca.crt`).toString('base64');
  const webhook = ({
    name,
    spec: { mutating, rules, namespaceSelector, objectSelector, matchConditions, failurePolicy, timeoutSeconds },
  }) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: `${mutating ? 'Mutating' : 'Validating'}WebhookConfiguration`,
    metadata: { name },
    webhooks: [
      {
        name: `${name}.podballast.example`,
        clientConfig: { url: url(name), caBundle },
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        rules,
        namespaceSelector,
        objectSelector,
        matchConditions,
        failurePolicy,
        timeoutSeconds,
      },
    ],
  });
  await cluster.apply(...shipped.map(webhook));
  return {
    url,
    /** Leaves only these policies registered. */
    async register(...names) {
      await cluster.kubectl(['delete', 'mutatingwebhookconfigurations,validatingwebhookconfigurations', '--all']);
      if (names.length > 0) await cluster.apply(...all.filter(({ name }) => names.includes(name)).map(webhook));
      await sleep(1000);
    },
    stop: () => stop(server),
  };
}
