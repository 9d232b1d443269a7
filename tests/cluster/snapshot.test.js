// `podballast snapshot` of a real control plane gives the answers that the cluster does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { controlPlane, manifest, run, until, withKubernetes } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';

const podballast = (args, input) => run(`${root}dist/podballast`, args, { input });

test('a snapshot answers as its cluster does, and holds no secret', withKubernetes, async (t) => {
  const cluster = await controlPlane();
  t.after(() => cluster.stop());
  await cluster.installKruiseDefinitions();
  await cluster.namespace('shop');
  const container = { name: 'app', image: 'app:1', args: ['hunter2'], env: [{ name: 'TOKEN', value: 'hunter2' }] };
  const spec = { containers: [{ ...container, resources: { requests: { cpu: '1' } } }] };
  const template = (app) => ({ spec: { template: { metadata: { labels: { app } }, spec } } });
  await cluster.deploy('shop', k.workload('Deployment', 'web', 3, template('web')));
  await cluster.deploy('shop', k.workload('StatefulSet', 'db', 2, template('db')));
  // The garbage collector cannot resolve this kind, so the pod outlives its owner.
  const gone = { apiVersion: 'example.com/v1', kind: 'Fleet', name: 'gone', uid: 'gone', controller: true };
  const orphan = { name: 'orphan', namespace: 'shop', labels: { app: 'web' }, ownerReferences: [gone] };
  const labels = { 'policy.kruise.io/delete-protection': 'Cascading' };
  await cluster.apply(
    manifest('shop', k.disruptionBudget('web', { ...k.byApp('web'), minAvailable: 3 })),
    manifest('shop', k.budget('db', { ...k.byApp('db'), maxUnavailable: 0 })),
    { apiVersion: 'v1', kind: 'Pod', metadata: orphan, spec },
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key', namespace: 'shop' }, stringData: { key: 'hunter2' } },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web', namespace: 'shop', labels },
      spec: { clusterIP: 'None' },
    },
  );
  const isCounted = async () =>
    (await cluster.must('GET', '/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web')).status.currentHealthy === 4;
  await until('the budget to count the orphan', isCounted);

  const { status, stdout: saved, stderr } = await podballast(['snapshot']);
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(saved, /hunter2|managedFields/);
  const { items } = JSON.parse(saved);
  assert.deepEqual(
    items[0].notFound.map(({ name }) => name),
    ['gone'],
  );

  const nodeOf = (pod) => items.find(({ metadata }) => metadata.name === pod).spec.nodeName;
  const said = [];
  for (const command of [
    ['drain'],
    ['drain', nodeOf('db-0')],
    ['drain', nodeOf('orphan'), '--force'],
    ['fit', 'shop/db-0'],
    ['can-i', 'evict', 'shop/db-0'],
    ['can-i', 'evict', 'shop/orphan'],
    ['status', '-A'],
    ['lint', '-A'],
  ]) {
    const live = await podballast([...command, '--now', items[0].takenAt]);
    const read = await podballast([...command, '-f', '-'], saved);
    assert.ok(live.status < 2, live.stderr);
    assert.deepEqual({ ...read, stdout: read.stdout.replace(/ +stdin:\d+/g, '') }, live, command.join(' '));
    said.push(read.stdout + read.stderr);
  }
  assert.match(said.join(), /nothing enforces/);
  assert.match(said.at(-1), /protection-misspelt\] Service shop\/web/);
  assert.equal((await podballast(['snapshot', '-n', 'shop'])).status, 2);
});
