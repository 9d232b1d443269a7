// Starts a real Kubernetes control plane on loopback for one test file.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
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

/** Ends a child with this process, however a test fails. */
export function tether(child, signal) {
  const kill = () => child.kill(signal);
  process.once('exit', kill);
  child.once('exit', () => process.off('exit', kill));
}

export async function stop(child) {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, 'exit');
}

export async function controlPlane() {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  const up = spawn('bash', [`${harness}/up`, folder, `${await freePorts(3)}`], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  tether(up);
  await until('the control plane', () => existsSync(`${folder}/ready`) || up.exitCode !== null, 180);
  process.env.KUBECONFIG = `${folder}/kubeconfig`;
  // The client reads KUBECONFIG when it loads, so each control plane gets a copy of its own.
  const { call, must } = await import(`${harness}/kube.mjs?${folder}`);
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
    /** Makes a workload from one of the small test objects, and waits until its pods are ready. */
    async deploy(namespace, workload) {
      await apply(manifest(namespace, workload));
      await this.settled(namespace, workload);
      return workload;
    },
    async settled(namespace, { kind, metadata: { name } }) {
      await until(`the pods of ${name}`, async () => {
        const { metadata, spec, status } = await must(
          'GET',
          `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`,
        );
        const counts = [status.replicas, status.updatedReplicas, status.readyReplicas];
        return (
          status.observedGeneration === metadata.generation && counts.every((count = 0) => count === spec.replicas)
        );
      });
    },
    evict: ({ metadata: { namespace, name } }, query = '') =>
      call('POST', `/api/v1/namespaces/${namespace}/pods/${name}/eviction${query}`, {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name },
      }),
    /** New pods in the namespace stay unready while it is held. */
    hold: (namespace, isHeld = true) =>
      must('PATCH', `/api/v1/namespaces/${namespace}`, {
        metadata: { annotations: { 'test/hold-ready': isHeld ? 'true' : null } },
      }),
    async storm(...args) {
      const { stdout, stderr } = await run(process.execPath, [`${harness}/storm.mjs`, ...args.map(String)]);
      assert.ok(stdout, stderr);
      return JSON.parse(stdout);
    },
    async restartApiServer() {
      process.kill(Number(readFileSync(`${folder}/apiserver.pid`, 'utf8')), 'SIGKILL');
      await sleep(500);
      await until('the API server', async () => (await kubectl(['get', '--raw', '/readyz'])).status === 0);
    },
    /** Defines a kind, by default in example.com/v1, whose replicas are `spec.size`. Returns the path of a namespace's objects. */
    async defineKind(kind, { hasScale = true, apiVersion = 'example.com/v1', scope = 'Namespaced' } = {}) {
      const [plural, [group, version]] = [`${kind.toLowerCase().replace(/y$/, 'ie')}s`, apiVersion.split('/')];
      const subresources = hasScale
        ? { scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } }
        : {};
      const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
      const versions = [{ name: version, served: true, storage: true, schema, subresources }];
      await apply({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: `${plural}.${group}` },
        spec: { group, scope, names: { kind, plural }, versions },
      });
      await kubectl(['wait', '--for', 'condition=Established', 'crd', '--all']);
      return (namespace) => `/apis/${apiVersion}/namespaces/${namespace}/${plural}`;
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
export const manifest = (namespace, { metadata: { name, labels, annotations }, ...object }) => ({
  ...object,
  metadata: { namespace, name, labels, annotations },
  status: undefined,
});
