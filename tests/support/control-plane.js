// Starts a real Kubernetes control plane on loopback for one test file.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { needing, root } from './module.js';

export const harness = `${root}tests/cluster/harness`;
export const withKubernetes = needing('kube-apiserver', 'etcd', 'kubectl');

export async function until(what, holds, seconds = 90) {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(100)) {
    const result = await holds();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
  }
}

/** The first of `count` free ports in a row, below those that the system hands out by itself. */
export async function freePorts(count) {
  const isFree = (port) =>
    new Promise((resolve) => {
      const server = createServer().once('error', () => resolve(false));
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
    });
  for (let first = 20_000 + (process.pid % 1000) * 10; ; first += count) {
    if ((await Promise.all(Array.from({ length: count }, (_, i) => isFree(first + i)))).every(Boolean)) return first;
  }
}

/** Resolves to `{ status, stdout, stderr }` whatever the status. */
export function run(program, args, { input = '', ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(program, args, { maxBuffer: 1 << 30, ...options }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? 1) : 0, stdout, stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

export async function stop(child) {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, 'exit');
}

export async function controlPlane() {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  const up = spawn('bash', [`${harness}/up`, folder, `${await freePorts(3)}`], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  process.once('exit', () => up.kill());
  await until('the control plane', () => existsSync(`${folder}/ready`) || up.exitCode !== null, 180);
  process.env.KUBECONFIG = `${folder}/kubeconfig`;
  const { call, must } = await import(`${harness}/kube.mjs`);
  const kubectl = (args, options) => run('kubectl', ['--cache-dir', `${folder}/cache`, ...args], options);
  const apply = async (...items) => {
    const { status, stderr } = await kubectl(['apply', '-f', '-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
    if (status !== 0) throw new Error(stderr);
  };
  return {
    folder,
    call,
    must,
    kubectl,
    apply,
    pods: async (namespace) => (await must('GET', `/api/v1/namespaces/${namespace}/pods`)).items,
    async namespace(name, labels) {
      await must('POST', '/api/v1/namespaces', { metadata: { name, labels } });
      await until(
        'the service account',
        async () => (await call('GET', `/api/v1/namespaces/${name}/serviceaccounts/default`)).code === 200,
      );
    },
    async installKruiseDefinitions() {
      await kubectl(['apply', '-f', `${harness}/crds.json`]);
      await kubectl(['wait', '--for', 'condition=Established', 'crd', '--all']);
    },
    async stop() {
      await stop(up);
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** One of the small test objects, as a manifest for a real namespace. */
export const manifest = (namespace, { metadata: { name, labels }, ...object }) => ({
  ...object,
  metadata: { namespace, name, labels },
  status: undefined,
});
