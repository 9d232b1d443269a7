// `podballast lint -f .` at the root of a repository, with the real kustomize and helm.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { after, describe, test } from 'node:test';
import { lint as lintContext, readManifests } from 'podballast';
import { parse, stringify } from 'yaml';
import { cli, needing, root } from './support/module.js';
import * as k from './support/objects.js';

const scratch = mkdtempSync(`${tmpdir()}/podballast-`);
after(() => rmSync(scratch, { recursive: true }));

const meta = { uid: undefined, resourceVersion: undefined, generation: undefined };
const yaml = (...objects) => objects.map((one) => stringify(one, { aliasDuplicateObjects: false })).join('---\n');
const app = (replicas, name = 'web') => k.workload('Deployment', name, replicas, { meta });
const pdb = (spec, name = 'web') =>
  k.disruptionBudget(name, { ...k.byApp(name), unhealthyPodEvictionPolicy: 'AlwaysAllow', ...spec }, { meta });
const release = {
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { namespace: 'shop', name: 'a' },
};
const healthy = yaml(app(3), pdb({ maxUnavailable: 1 }));
const blocked = (name) => yaml(app(1, name), pdb({ minAvailable: 1 }, name));

function repository(files) {
  const folder = mkdtempSync(`${scratch}/repository-`);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(`${folder}/${path}`), { recursive: true });
    const isText = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(`${folder}/${path}`, isText ? content : yaml(content), { mode: 0o755 });
  }
  return folder;
}

/** The exit status, the result, and a line for each finding. */
function lint(files, args = [], options = {}) {
  const cwd = typeof files === 'string' ? files : repository(files);
  const { status, stdout, stderr } = cli(['lint', '-f', '.', '-o', 'json', ...args], { cwd, ...options });
  const result = stdout ? JSON.parse(stdout) : { findings: [] };
  const found = result.findings.map(({ severity, code, location, sources = [] }) =>
    [severity, code, location.file, ...sources].join(' '),
  );
  return { status, stderr, found, ...result };
}

const overlay = (more) => ({ resources: ['../../base'], ...more });
const sized = (count) => overlay({ replicas: [{ name: 'web', count }] });
const base = (...objects) => ({
  'base/app.yaml': yaml(...objects),
  'base/kustomization.yaml': { resources: ['app.yaml'] },
});
const chart = (folder, replicas) => ({
  [`${folder}/Chart.yaml`]: { apiVersion: 'v2', name: 'blog', version: '1.0.0' },
  [`${folder}/values.yaml`]: { replicas },
  [`${folder}/templates/app.yaml`]: yaml(app(99), pdb({ minAvailable: 1 })).replace('99', '{{ .Values.replicas }}'),
});

describe('kustomizations', needing('kubectl'), () => {
  test('staging does not hide an error in production', () => {
    const { status, found, rendered } = lint({
      ...base(app(1), pdb({ minAvailable: 2 })),
      'overlays/production/kustomization.yaml': sized(2),
      'overlays/staging/kustomization.yaml': sized(5),
    });
    assert.deepEqual([status, found], [1, ['error budget-never-allows base/app.yaml overlays/production']]);
    assert.deepEqual(rendered, ['overlays/production', 'overlays/staging']);
  });

  test('an inherited fault is reported once, and a patched one at its patch', () => {
    const { found } = lint({
      ...base(app(3), pdb({ maxUnavailable: 0 })),
      'overlays/a/kustomization.yaml': { ...sized(4), namespace: 'a', namePrefix: 'a-' },
      'overlays/b/kustomization.yaml': overlay({ namespace: 'b' }),
      'overlays/c/kustomization.yaml': overlay({ patches: [{ path: 'patch.yaml' }] }),
      'overlays/c/patch.yaml': { ...pdb(), spec: { maxUnavailable: '0%' } },
    });
    assert.deepEqual(found, [
      'error budget-never-allows base/app.yaml overlays/a overlays/b',
      'error budget-never-allows overlays/c/patch.yaml overlays/c',
    ]);
  });

  test('a render that fails, or goes in a circle, is named, and the rest is checked', () => {
    const { status, findings } = lint({
      'a/kustomization.yaml': { resources: ['../b'] },
      'b/kustomization.yaml': { resources: ['../a'] },
      '-gone/kustomization.yaml': { resources: ['absent.yaml'] },
      'wiki.yaml': blocked('wiki'),
    });
    assert.equal(status, 1);
    assert.deepEqual(findings.flatMap(({ sources, code }) => sources ?? code).sort(), [
      '-gone',
      'a',
      'b',
      'budget-never-allows',
    ]);
    assert.match(findings[0].message, /absent.yaml/);
  });

  test("a repository's functions do not run, and neither does helm unless it is allowed", () => {
    const annotations = { 'config.kubernetes.io/function': 'exec: {path: ./run.sh}' };
    const folder = repository({
      'exec/kustomization.yaml': { generators: ['function.yaml'] },
      'exec/function.yaml': { apiVersion: 'example.com/v1', kind: 'Maker', metadata: { name: 'a', annotations } },
      'exec/run.sh': '#!/bin/sh\ntouch "$(dirname "$0")/ran"\n',
      'helm/kustomization.yaml': { helmCharts: [{ name: 'blog' }] },
    });
    const { found, findings } = lint(folder);
    assert.deepEqual(found, [
      'error render-failed exec/kustomization.yaml exec',
      'error render-failed helm/kustomization.yaml helm',
    ]);
    assert.match(findings[1].fix, /--enable-helm/);
    assert.ok(!existsSync(`${folder}/exec/ran`));
  });

  test('the resources of a component that nothing includes are still checked', () => {
    const component = { apiVersion: 'kustomize.config.k8s.io/v1alpha1', kind: 'Component', resources: ['app.yaml'] };
    const { found } = lint({ 'part/kustomization.yaml': component, 'part/app.yaml': blocked() });
    assert.deepEqual(found, ['error budget-never-allows part/app.yaml']);
  });

  test("a budget finds its pods, or what may make them, in another folder's output", () => {
    const beside = (object, spec) => lint({ ...base(object), 'policies/pdb.yaml': pdb(spec) }).found;
    assert.deepEqual(beside(app(3), { minAvailable: 2 }), []);
    assert.deepEqual(beside(app(2), { minAvailable: 2 }), ['warning budget-never-allows policies/pdb.yaml base']);
    assert.deepEqual(beside(release, { minAvailable: 2 }), ['note budget-matches-nothing policies/pdb.yaml base']);
  });
});

describe('charts', needing('helm'), () => {
  test('each is checked with its own values, and a finding has its line in the template', () => {
    const files = {
      ...chart('a', 1),
      ...chart('b', 2),
      'c/Chart.yaml': { name: 'c', version: '1.0.0', type: 'library' },
    };
    const { found, findings } = lint(files);
    assert.deepEqual(found, ['error budget-never-allows a/templates/app.yaml a']);
    assert.match(files['a/templates/app.yaml'].split('\n')[findings[0].location.line - 1], /minAvailable/);
  });

  test('--values goes to the chart that holds the file, or else to all', () => {
    const folder = repository({
      ...chart('-a', 2),
      ...chart('b', 2),
      'b/x,y.yaml': { replicas: 1 },
      'one.yaml': { replicas: 1 },
    });
    assert.deepEqual(lint(folder).found, []);
    assert.deepEqual(lint(folder, ['--values', 'b/x,y.yaml']).findings[0].sources, ['b with b/x,y.yaml']);
    assert.equal(lint(folder, ['--values', 'one.yaml']).found.length, 2);
    assert.equal(lint(folder, ['--values', 'absent.yaml']).status, 2);
    assert.equal(lint({ 'web.yaml': healthy }, ['--values', 'web.yaml']).status, 2);
  });

  test('a local dependency is rendered, and a remote one is named if it is enabled', () => {
    const remote = (name) => ({
      name,
      version: '^2',
      repository: 'oci://example.invalid',
      condition: `${name}.enabled`,
    });
    const dependencies = [
      { name: 'blog', version: '1.0.0', repository: 'file://../blog' },
      remote('db'),
      remote('cache'),
    ];
    const folder = repository({
      ...chart('blog', 2),
      'site/Chart.yaml': { apiVersion: 'v2', name: 'site', version: '1.0.0', dependencies },
      'site/values.yaml': { blog: { replicas: 1 }, db: { enabled: true }, cache: { enabled: false } },
    });
    const { found, findings } = lint(folder);
    assert.deepEqual(found, [
      'error render-failed site/Chart.yaml site',
      'error budget-never-allows site/Chart.yaml site',
    ]);
    assert.match(findings[0].message, /lacks the subcharts db$/);
    assert.ok(!existsSync(`${folder}/site/charts`));
  });

  test('a chart that lacks a value is named with the cause', () => {
    const { status, findings } = lint({
      ...chart('.', 2),
      'templates/key.yaml': '{{ required "set key" .Values.key }}',
    });
    assert.deepEqual([status, findings[0].code, findings[0].sources], [1, 'render-failed', ['.']]);
    assert.match(findings[0].message, /set key/);
  });
});

test('without the tools, what went unchecked is named', () => {
  const files = {
    ...chart('blog', 2),
    ...base(app(3)),
    'x/a/kustomization.yaml': sized(2),
    'x/b/kustomization.yaml': sized(3),
  };
  const { status, findings } = lint(files, [], { env: { PATH: scratch } });
  assert.equal(status, 1);
  assert.deepEqual(
    findings.map(({ message, sources }) => [message, ...sources]),
    [
      ['helm is not on the PATH', 'blog'],
      ['kustomize is not on the PATH', 'x/a', 'x/b'],
    ],
  );
});

test('what is no manifest is passed over', () => {
  const folder = repository({
    'web.yaml': healthy,
    'ci.yml': 'on: push\njobs:\n  a:\n    if: ${{ github.ref }}\n',
    'play.yml':
      '- hosts: all\n  tasks:\n    - k8s:\n        definition:\n          apiVersion: v1\n          kind: {{ kind }}\n',
    'sources.yaml': 'apiVersion: 1\ndatasources: []\n',
    'disks.json': '{"kind": "compute#diskTypeList", "items": [{"kind": "compute#diskType"}]}',
    'feed.json': '{"apiVersion": "2.0", "items": []}',
    'devfile.yaml': 'metadata: {name: tools}\n',
    'tsconfig.json': '{\n  // a comment\n  "include": ["src"],\n}\n',
    'binary.json': Buffer.from([0, 159, 146, 150]),
  });
  symlinkSync('absent', `${folder}/dangling.yaml`);
  symlinkSync('.', `${folder}/circle`);
  const { status, found, stderr } = lint(folder);
  assert.deepEqual([status, found, stderr], [0, [], '']);
});

test('a broken manifest is a finding at its line, and hides no other', () => {
  const text = `${blocked('wiki')}---\napiVersion: apps/v1\nkind: Deployment\n  bad: indent\n`;
  const { status, found, findings } = lint({
    'a.yaml': text,
    'b.yaml': k.workload('Deployment', 'web', 'many'),
    'c.yaml': pdb({ minAvailable: 1 }),
  });
  assert.equal(status, 1);
  assert.deepEqual(found, [
    'error unreadable-file a.yaml',
    'error unreadable-file b.yaml',
    'error budget-never-allows a.yaml',
    'note budget-matches-nothing c.yaml',
  ]);
  assert.equal(findings[0].location.line, text.split('\n').length - 1);
});

test('a template outside a chart is named if its kinds matter', () => {
  const template = (object) => `{{ if .on }}\n${yaml(object)}{{ end }}\n`;
  const { found } = lint({ 'a.yaml': template(app(2)), 'b.yaml': template(pdb({})), 'c.yaml': template(release) });
  assert.deepEqual(found, ['error render-failed a.yaml a.yaml b.yaml']);
});

test('a variable is its default, or unknown', () => {
  const found = (...objects) =>
    lint({ 'a.yaml': yaml(...objects) }).findings.map((one) => `${one.severity} ${one.code}`);
  assert.deepEqual(found(app('${N:=1}'), pdb({ minAvailable: 1 })), ['error budget-never-allows']);
  assert.deepEqual(found(app('${N}'), pdb({ minAvailable: 1 })), ['note value-unknown']);
  assert.deepEqual(found(app('${N}'), pdb({ maxUnavailable: 0 })), ['error budget-never-allows']);
  assert.deepEqual(found(app(2), pdb({ minAvailable: '${N}' })), ['note value-unknown']);
  assert.deepEqual(found(app(1, '${APP}'), pdb({ minAvailable: 1 }, '${APP}')), ['error budget-never-allows']);
  assert.deepEqual(found(app(2), pdb({ minAvailable: 1 }, '${APP}')), [
    'note budget-matches-nothing',
    'note workload-without-budget',
  ]);
});

test('.gitignore and --exclude leave files out', () => {
  const folder = repository({
    '.gitignore': 'out/\n',
    'out/a.yaml': blocked('a'),
    'docs/old/b.yaml': blocked('b'),
    'web.yaml': healthy,
  });
  assert.deepEqual(lint(folder).found, ['error budget-never-allows docs/old/b.yaml']);
  for (const pattern of ['docs', './docs/', 'old', 'docs/*/b.yaml', '**/b.*']) {
    assert.deepEqual(lint(folder, ['--exclude', pattern]).found, [], pattern);
  }
  assert.equal(lint(folder, ['--exclude', '*.yaml']).status, 2);
});

test("two clusters' folders are checked apart, each with what they share", () => {
  const { found, stderr } = lint({
    'clusters/east/web.yaml': app(2),
    'clusters/west/web.yaml': app(5),
    'common/pdb.yaml': pdb({ minAvailable: 2 }),
  });
  assert.deepEqual([found, stderr], [['error budget-never-allows common/pdb.yaml clusters/east'], '']);
  assert.deepEqual(lint({ 'a/web.yaml': blocked(), 'b/web.yaml': healthy }).found, [
    'error budget-never-allows a/web.yaml',
  ]);
});

test('-n checks one namespace, and still sees an Application in another', () => {
  const metadata = { namespace: 'argocd', name: 'store' };
  const application = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata,
    spec: { destination: { namespace: 'shop' } },
  };
  const files = {
    'a.yaml': yaml(application, pdb({ minAvailable: 1 })),
    'b.yaml': blocked('b').replaceAll('shop', 'other'),
  };
  const { found, namespaces } = lint(files, ['-n', 'shop']);
  assert.deepEqual([found, namespaces], [['note budget-matches-nothing a.yaml'], ['shop']]);
});

test('--fail-on chooses the severity that fails', () => {
  const statuses = (replicas) =>
    ['error', 'warning', 'note'].map((level) => lint({ 'a.yaml': app(replicas) }, ['--fail-on', level]).status);
  assert.deepEqual(
    [statuses(2), statuses(1)],
    [
      [0, 1, 1],
      [0, 0, 1],
    ],
  );
});

test('names and paths stay text in an annotation', () => {
  const cwd = repository({ 'a,b:100%\n.yaml': k.workload('Deployment', 'x\r\n::error::y', 2, { app: 'x', meta }) });
  const [line, ...rest] = cli(['lint', '-f', '.', '-o', 'github'], { cwd }).stdout.split('\n');
  assert.match(
    line,
    /^::warning file=a%2Cb%3A100%25%0A.yaml,line=\d+,title=workload-without-budget::Deployment shop\/x {2}::error::y: /,
  );
  assert.deepEqual(rest, ['0 errors, 1 warning, 0 notes', '']);
});

test('--explain knows every code', () => {
  const { FindingCode } = JSON.parse(readFileSync(`${root}npm/dist/schema.json`)).$defs;
  assert.ok(FindingCode.enum.length > 20);
  for (const code of FindingCode.enum)
    assert.match(cli(['lint', '--explain', code]).stdout, new RegExp(`^${code}\n\n[^#]{40,}$`));
  assert.match(cli(['lint', '--explain', 'nothing']).stderr, /`nothing` is not a code; they are unknown-field/);
});

test('the action and the hook run the command, and inputs stay text', () => {
  const cwd = repository({ '-a b/web.yaml': blocked(), '-a b/$(touch ran)/wiki.yaml': blocked('wiki') });
  const { inputs, runs } = parse(readFileSync(`${root}action.yml`, 'utf8'));
  const given = { path: '-a b\n', exclude: '$(touch ran)\n' };
  const env = { PATH: `${root}dist:${process.env.PATH}`, GITHUB_ACTION_PATH: root };
  for (const [name, expression] of Object.entries(runs.steps[0].env)) {
    const [, input] = expression.match(/inputs\.([\w-]+)/);
    env[name] = given[input] ?? inputs[input].default;
  }
  const run = (command) => spawnSync('bash', ['-c', command], { cwd, env, encoding: 'utf8' });
  const { status, stdout } = run(runs.steps[0].run);
  assert.deepEqual([status, existsSync(`${cwd}/ran`)], [1, false]);
  assert.match(stdout, /^::error file=-a b\/web.yaml,.*\n1 error/);
  assert.match(run(parse(readFileSync(`${root}.pre-commit-hooks.yaml`, 'utf8'))[0].entry).stdout, /2 errors/);
});

test("npm's lint gives the same findings for the same objects", () => {
  const content = yaml(app('${N:=1}'), pdb({ minAvailable: 1 }), app('${N}', 'api'), pdb({ minAvailable: 1 }, 'api'), {
    ...pdb({}, 'wiki'),
    kind: 'PodDisruptionBuget',
  });
  const manifests = readManifests([{ name: 'a.yaml', content }], { forLint: true });
  const { findings } = lintContext({ context: manifests.context });
  assert.equal(findings.length, 3);
  assert.deepEqual(
    findings.map((finding) => ({ ...finding, location: manifests.locate(finding) })),
    lint({ 'a.yaml': content }).findings,
  );
  assert.throws(() => readManifests(yaml(app('many')), { forLint: true }), { name: 'ManifestError' });
});
