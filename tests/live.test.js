// What the command line makes of a cluster that refuses some of its requests. A small server stands in for the API.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { run } from './support/control-plane.js';
import { root } from './support/module.js';
import * as k from './support/objects.js';

const sets = k.range(10).map((i) => k.workload('ReplicaSet', `web-${i}`, 1, { app: 'web' }));
const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
const pods = sets.map((set, i) => k.pod(`web-${i}-a`, set, { node: `node-${i && 1}`, spec: i ? {} : { volumes } }));
const claim = {
  ...k.pod('data'),
  kind: 'PersistentVolumeClaim',
  spec: { volumeName: 'disk' },
  status: { phase: 'Bound' },
};
const pdb = k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable: 1 });
const job = k.pod('report-a', k.workload('Job', 'report', 1));
const objects = [job, ...sets, ...pods, claim, pdb, k.node('node-0'), k.node('node-1')];

const service = { kind: 'Service', name: 'services', singularName: 'service', namespaced: true, verbs: ['list'] };

let [forbidden, requests] = [/nothing/, []];
const server = createServer((request, response) => {
  const path = request.url.split('?')[0];
  const plural = path.split('/').at(-1);
  requests.push(plural);
  const code = path.split('/').some((part) => forbidden.test(part))
    ? 403
    : /kruise|keda|networking|apiextensions|jobs\//.test(path)
      ? 404
      : 200;
  const items = objects.filter(({ kind }) => `${kind.toLowerCase()}s` === plural);
  const status = { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message: 'not for you' };
  const discovery = { groupVersion: 'v1', resources: [service] };
  const found = plural === 'v1' ? discovery : { apiVersion: 'v1', kind: 'List', items };
  response.writeHead(code).end(JSON.stringify(code === 200 ? found : status));
}).listen(0, '127.0.0.1');
await once(server, 'listening');

const folder = mkdtempSync(`${tmpdir()}/podballast-`);
const kubeconfig = {
  clusters: [{ name: 'test', cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
  contexts: [{ name: 'test', context: { cluster: 'test' } }],
  'current-context': 'test',
};
writeFileSync(`${folder}/config`, JSON.stringify(kubeconfig));
after(() => {
  server.close();
  rmSync(folder, { recursive: true });
});

function drain(refused) {
  [forbidden, requests] = [refused, []];
  return run(`${root}dist/podballast`, ['drain', 'node-0', '--kubeconfig', `${folder}/config`, '-o', 'json']);
}

test('a plan goes on without volumes and webhooks, and says what it cannot know', async () => {
  const { stdout, stderr } = await drain(/persistentvolumes|webhook/);
  const { certain, message } = JSON.parse(stdout).stranded.find(({ workload }) => workload.name === 'web-0');
  assert.equal(certain, false);
  assert.match(message, /PersistentVolume `disk` is not in the input/);
  assert.match(stderr, /going on without the volumes/);
});

test('there is no plan without the budgets, the pods or their owners', async () => {
  for (const plural of ['poddisruptionbudgets', 'podunavailablebudgets', 'pods', 'replicasets']) {
    const { status, stderr } = await drain(new RegExp(`^${plural}$`));
    assert.equal(status, 2);
    assert.match(stderr, new RegExp(`${plural}.*not for you`));
  }
});

test('an owner that the user may not read stops no plan that can do without it', async () => {
  const { status, stderr } = await drain(/^jobs$/);
  assert.ok(status < 2, stderr);
  assert.match(stderr, /cannot read Job shop\/report/);
});

test('many owners of one kind are read with one list', async () => {
  await drain(/nothing/);
  assert.deepEqual(
    requests.filter((last) => last === 'replicasets' || last.startsWith('web-')),
    ['replicasets'],
  );
});

test('lint says which namespaces it checked, and what it could not read', async () => {
  const lint = (...args) => run(`${root}dist/podballast`, ['lint', '--kubeconfig', `${folder}/config`, ...args]);
  forbidden = /nodes/;
  const { stdout, stderr } = await lint('-n', 'shop');
  assert.match(stdout, /checked only the namespace shop; -A checks them all/, stderr);
  assert.match(stderr, /going on without.*nodes/);
  forbidden = /nothing/;
  assert.match((await lint('-A')).stdout, /checked every namespace: shop/);
});
