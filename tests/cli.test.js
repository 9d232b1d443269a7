import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { cli, needing, root } from './support/module.js';

const REAL = ['-f', 'examples/real/cluster.yaml'];
const example = (name) => ['-f', `examples/clusters/${name}.yaml`];
const folder = mkdtempSync(`${tmpdir()}/podballast-`);
after(() => rmSync(folder, { recursive: true }));

test('an error keeps its exit code when standard error is full or closed', () => {
  for (const redirection of ['2>/dev/full', '2>&-'])
    assert.equal(
      spawnSync('sh', ['-c', `dist/podballast status -f absent.yaml ${redirection}`], { cwd: root }).status,
      2,
    );
});

test('drain says that the cache pod can never leave, and why', () => {
  const { status, stdout } = cli(['drain', 'node-2', ...REAL]);
  assert.equal(status, 1);
  assert.match(stdout, /cache-649f97b5d6-9gn7z can never leave/);
  assert.match(stdout, /why: PodDisruptionBudget shop\/cache never has a slot.*minAvailable 1/);
  assert.match(stdout, /fix: .* podballast.dev\/surge: "true" .*; or scale Deployment cache to 2 replicas/);
  assert.ok(!stdout.includes('\x1b'), 'a pipe gets no colour');
  assert.equal(cli(['drain', 'node-4', ...REAL]).status, 0);
});

test('JSON, YAML and standard input give the same plan', () => {
  const plan = (args, options) => cli(['drain', '-o', 'json', ...args], options).json;
  assert.deepEqual(plan(['-f', 'examples/real/cluster.json']), plan(REAL));
  assert.deepEqual(plan(['-f', '-'], { input: readFileSync(`${root}examples/real/cluster.yaml`) }), plan(REAL));
  const powerShell = Buffer.from(
    `\ufeff${readFileSync(`${root}examples/real/cluster.yaml`, 'utf8').replaceAll('\n', '\r\n')}`,
    'utf16le',
  );
  assert.deepEqual(plan(['-f', '-'], { input: powerShell }), plan(REAL));
  assert.equal(plan(REAL).batches.flat().length, 5);
});

test("can-i, admit, status, order and rollout answer, with a blocked one's exit status", () => {
  for (const [args, status, expected] of [
    [['can-i', 'evict', 'db-0', ...REAL], 0, /^yes.*1 slot/],
    [
      ['can-i', 'evict', 'pod/cache-649f97b5d6-9gn7z', '-n', 'shop', ...REAL],
      1,
      /^no.*PodDisruptionBudget shop\/cache/,
    ],
    [['can-i', 'delete', 'shop/cache-649f97b5d6-9gn7z', ...REAL], 0, /^yes/],
    [['admit', 'examples/real/reviews/create.json', ...REAL], 0, /subset on-demand is full[^]*zone-b/],
    [['status', ...REAL], 0, /shop +PodUnavailableBudget +web +5 +5 +4 +0 +1\n[^]*on-demand +2 +2/],
    [['status', '-n', 'other', ...REAL], 0, /no budgets/],
    [['order', 'game', '--for', 'update', ...REAL], 0, /1 +game-/],
    [['rollout', 'game', ...example('05-stuck-rollout')], 1, /nothing can move: maxUnavailable is 1/],
    [['rollout', 'game', '--play', ...example('09-canary')], 0, /completes in/],
    [['completion', 'bash'], 0, /complete -F/],
  ]) {
    const result = cli(args);
    assert.equal(result.status, status, `${args.join(' ')}: ${result.stderr}`);
    assert.match(result.stdout, expected);
  }
});

test('lint reads folders, and gives each finding its file and line in SARIF', () => {
  mkdirSync(`${folder}/chart/.git`, { recursive: true });
  writeFileSync(`${folder}/chart/my app.yml`, readFileSync(`${root}examples/clusters/11-from-git.yaml`));
  writeFileSync(`${folder}/chart/values.yaml`, 'replicas: 3\n');
  writeFileSync(`${folder}/chart/.git/broken.yaml`, ': {');
  const { status, json } = cli(['lint', '-f', 'chart', '-o', 'sarif'], { cwd: folder });
  const places = json.runs[0].results.map(
    ({ ruleId, level, locations: [{ physicalLocation: at }] }) =>
      `${level} ${ruleId} ${at.artifactLocation.uri}:${at.region.startLine}`,
  );
  assert.deepEqual(
    [status, places],
    [
      1,
      [
        'error protection-misspelt chart/my%20app.yml:36',
        'error autoscaler-minimum-blocks chart/my%20app.yml:7',
        'note unhealthy-pods-block chart/my%20app.yml:6',
      ],
    ],
  );
  assert.equal(cli(['lint', ...example('01-one-at-a-time')]).stdout, '0 errors, 0 warnings, 0 notes\n');
});

test('bad input exits 2, and says where', () => {
  const { items } = JSON.parse(readFileSync(`${root}examples/real/cluster.json`));
  const broken = readFileSync(`${root}examples/clusters/03-percentage-rounds.yaml`, 'utf8').replace(
    'minAvailable: 70%',
    'minAvailable: most',
  );
  for (const [args, input, expected] of [
    [['drain', 'node-1', '-f', '-'], broken, /stdin:7: spec.minAvailable: `most`/],
    [
      ['drain', 'node-3', '-f', '-'],
      JSON.stringify(items.filter(({ kind }) => kind !== 'ReplicaSet')),
      /ReplicaSet shop\/web-56bc576fb6, which the input lacks/,
    ],
    [['lint', '-f', '-'], '', /holds no Kubernetes objects/],
    [['drain', 'node-9', ...REAL], '', /no node `node-9`/],
    [['can-i', 'evict', 'nobody', ...REAL], '', /no pod nobody/],
    [['status', '-f', 'absent.yaml'], '', /absent.yaml/],
    [['status', '--kubeconfig', 'absent'], '', /no cluster to read/],
    [['status', '-o', 'sarif', ...REAL], '', /only lint/],
  ]) {
    const { status, stdout, stderr } = cli(args, { input });
    assert.deepEqual([status, stdout], [2, ''], args.join(' '));
    assert.match(stderr, expected);
  }
});

test('a name cannot steer the terminal', () => {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a\x1b]0;title\x07b' } });
  const { stdout } = cli(['order', '-f', '-'], { input, env: { CLICOLOR_FORCE: '1' } });
  assert.ok(stdout.includes('\x1b[1m') && !stdout.includes('\x1b]'));
});

test('it works as a kubectl plugin', needing('kubectl'), () => {
  const env = { ...process.env, PATH: `${root}dist:${process.env.PATH}` };
  assert.equal(spawnSync('kubectl', ['podballast', 'drain', 'node-2', ...REAL], { cwd: root, env }).status, 1);
});

test('the demo shows a refusal, with its reasons', () => {
  const { stdout } = spawnSync('node_modules/.bin/tsx', ['examples/hosts/demo.ts'], { cwd: root, encoding: 'utf8' });
  assert.match(stdout, /ALLOWED[^]*REFUSED 429[^]*reserved for removal/);
});

test('fit exits 1 for a pod with no node, and 2 for a pod or nodes that are not there', () => {
  const file = ['-f', 'examples/no-room.yaml'];
  const statuses = ['search-1', 'shop/search-0', 'search-2'].map((pod) => cli(['fit', pod, ...file]).status);
  assert.deepEqual(statuses, [0, 1, 2]);
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'alone' } });
  const { status, stderr } = cli(['fit', 'alone', '-f', '-'], { input });
  assert.equal(status, 2);
  assert.match(stderr, /nodes/);
});

test('fit counts the pods of every namespace, whichever -n names', () => {
  const spec = { nodeName: 'node-2', containers: [{ name: 'app', resources: { requests: { cpu: '6' } } }] };
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace: 'other', name: 'big' }, spec });
  const args = ['fit', 'search-1', '-n', 'shop', '-o', 'json', '-f', 'examples/no-room.yaml', '-f', '-'];
  assert.deepEqual(cli(args, { input }).json.refused, { NodeUnschedulable: 1, NodeResourcesFit: 2 });
});
