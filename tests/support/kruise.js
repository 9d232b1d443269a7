// Runs a real kruise-manager beside a loopback control plane. KRUISE_MANAGER names a binary whose webhook server binds
// 127.0.0.1 alone, and KRUISE_SOURCE the checkout that its definitions and webhook rules are read from.
import { spawn } from 'node:child_process';
import { openSync, readdirSync, readFileSync } from 'node:fs';
import { parse, parseAllDocuments } from 'yaml';
import { freePorts, stop, tether, until } from './control-plane.js';
import * as k from './objects.js';

const { KRUISE_MANAGER, KRUISE_SOURCE } = process.env;
export const withKruise = {
  skip: !(KRUISE_MANAGER && KRUISE_SOURCE) && 'KRUISE_MANAGER and KRUISE_SOURCE are not set',
};

export async function kruise(cluster) {
  const { folder } = cluster;
  const port = await freePorts(4);
  const read = (file) => readFileSync(`${KRUISE_SOURCE}/config/${file}`, 'utf8');
  const documents = (file) => parseAllDocuments(read(file)).map((document) => document.toJS());
  const url = (path) => `https://localhost:${port}${path}`;
  await cluster.namespace('kruise-system', { 'control-plane': 'controller-manager' });
  for (const file of readdirSync(`${KRUISE_SOURCE}/config/crd/bases`)) {
    const definition = parse(read(`crd/bases/${file}`));
    if (definition.spec.versions.length > 1) {
      const webhook = { clientConfig: { url: url('/convert') }, conversionReviewVersions: ['v1'] };
      definition.spec.conversion = { strategy: 'Webhook', webhook };
    }
    await cluster.must('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition);
  }
  await cluster.kubectl(['wait', '--for', 'condition=Established', 'crd', '--all']);
  const selectors = documents('webhook/patch_manifests.yaml').flatMap(({ webhooks }) => webhooks);
  const pathOf = ({ kind }) => `/apis/admissionregistration.k8s.io/v1/${kind.toLowerCase()}s`;
  const configurations = documents('webhook/manifests.yaml').map((configuration) => ({
    ...configuration,
    metadata: { name: `kruise-${configuration.metadata.name}` },
    webhooks: configuration.webhooks.map((webhook) => ({
      ...webhook,
      ...selectors.find(({ name }) => name === webhook.name),
      clientConfig: { url: url(webhook.clientConfig.service.path) },
    })),
  }));
  for (const configuration of configurations) await cluster.must('POST', pathOf(configuration), configuration);

  let child;
  return {
    url,
    metrics: `http://127.0.0.1:${port + 2}/metrics`,
    ca: `${folder}/kruise-certs/ca-cert.pem`,
    get pid() {
      return child.pid;
    },
    /** Also writes the gates into a Deployment of Kruise's name, as its chart does. */
    async start(gates) {
      if (child) await stop(child);
      const flags = {
        'feature-gates': `KruiseDaemon=false,${gates}`,
        'metrics-addr': `127.0.0.1:${port + 2}`,
        'health-probe-addr': `127.0.0.1:${port + 3}`,
        'enable-pprof': false,
        'enable-leader-election': false,
        'rest-config-qps': 5000,
        'rest-config-burst': 10000,
        'protection-log-path': `${folder}/kruise-log`,
      };
      const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
      const log = openSync(`${folder}/kruise.log`, 'w');
      const webhook = { WEBHOOK_HOST: 'localhost', WEBHOOK_PORT: port, WEBHOOK_CERT_DIR: `${folder}/kruise-certs` };
      child = spawn(KRUISE_MANAGER, args, { env: { ...process.env, ...webhook }, stdio: ['ignore', log, log] });
      tether(child);
      await until('Kruise', async () => {
        const text = readFileSync(`${folder}/kruise.log`, 'utf8');
        if (child.exitCode !== null) throw new Error(text.slice(-2000));
        return text.includes('Starting workers');
      });
      const manager = k.workload('Deployment', 'kruise-controller-manager', 1);
      manager.spec.template.spec.containers[0].args = args;
      await cluster.deploy('kruise-system', manager);
    },
    async stop() {
      for (const one of configurations) await cluster.call('DELETE', `${pathOf(one)}/${one.metadata.name}`);
      if (child) await stop(child);
    },
  };
}
