// `podballast snapshot` of files: what it leaves out, and that the answers stay the same.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { readManifests, redact } from 'podballast';
import { cli, root } from './support/module.js';
import * as k from './support/objects.js';

const SECRETS = 'tests/browser/samples/secrets.yaml';
const list = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

function snapshot(file, input) {
  const { status, stdout, stderr } = cli(['snapshot', '-f', file], { input });
  assert.equal(status, 0, stderr);
  return stdout;
}

/** The exit status and the result, but for the lines that findings name. */
function answerOf(command, file, input) {
  const { status, stdout } = cli([...command, '-f', file, '-o', 'json', '--now', k.NOW], { input });
  return { status, result: stdout && JSON.parse(stdout, (key, value) => (key === 'location' ? undefined : value)) };
}

const examples = readdirSync(`${root}examples/clusters`).map((file) => `examples/clusters/${file}`);
for (const file of [...examples, 'examples/real/cluster.yaml']) {
  test(`a snapshot of ${file} gives the same answers`, () => {
    const saved = snapshot(file);
    const first = (kind) =>
      JSON.parse(saved)
        .items.filter((item) => item.kind === kind)
        .slice(0, 1);
    const pods = first('Pod').map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    for (const command of [
      ['lint'],
      ['status'],
      ['drain'],
      ...first('Node').map(({ metadata }) => ['drain', metadata.name]),
      ...pods.flatMap((pod) => [
        ['can-i', 'evict', pod],
        ['fit', pod],
      ]),
    ]) {
      assert.deepEqual(answerOf(command, '-', saved), answerOf(command, file), command.join(' '));
    }
  });
}

test('a snapshot holds no secret, and neither does what `redact` gives', () => {
  const { context } = readManifests(readFileSync(root + SECRETS, 'utf8'));
  for (const text of [snapshot(SECRETS), JSON.stringify(redact({ ...context, extra: 'hunter2' }))]) {
    assert.match(text, /game-a/);
    assert.doesNotMatch(text, /hunter|Secret|47110815/);
  }
  assert.throws(() => redact({ pods: [{ metadata: { name: 7 } }] }), { path: 'context.pods[0].metadata.name' });
});

test('a misspelt protection keeps its key, so that lint still finds it', () => {
  const annotations = { 'policy.kruise.io/delete-protecton': 'hunter2' };
  const saved = snapshot('-', list({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key', annotations } }));
  assert.doesNotMatch(saved, /hunter2/);
  assert.equal(answerOf(['lint'], '-', saved).result.findings[0].code, 'protection-misspelt');
});

test('a snapshot of a partial dump does not pass for a whole cluster', () => {
  const saved = snapshot('-', list(k.node('node-0'), k.workload('Deployment', 'web', 3)));
  assert.notEqual(answerOf(['drain', 'node-0'], '-', saved).status, 0);
});

test("a snapshot of a snapshot keeps its cluster's time and missing owners", () => {
  const header = { apiVersion: 'podballast.dev/v1', kind: 'Snapshot', metadata: { name: 'cluster' } };
  const notFound = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace: 'shop', name: 'gone' }];
  const whole = { ...header, takenAt: k.NOW, notFound, hasWebhooks: true };
  assert.deepEqual(JSON.parse(snapshot('-', list(whole, k.node('node-0')))).items[0], whole);
});
