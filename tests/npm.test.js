import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import * as podballast from 'podballast';
import { cases } from './support/cases.js';
import { call, needing, root } from './support/module.js';
import * as k from './support/objects.js';

const folder = mkdtempSync(`${tmpdir()}/podballast-`);
after(() => rmSync(folder, { recursive: true }));
const tarball = `${root}dist/${readdirSync(`${root}dist`).find((file) => file.endsWith('.tgz'))}`;
const block = (file, language) =>
  readFileSync(`${root}${file}`, 'utf8').match(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``))[1];

function run(program, args, options) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: root, encoding: 'utf8', ...options });
  assert.equal(status, 0, `${program} ${args.join(' ')}\n${stdout}\n${stderr}`);
  return stdout;
}

/** Installs the package in a new folder, and runs the example from the docs there. */
function install(name, source, env) {
  const cwd = `${folder}/${name}`;
  mkdirSync(cwd);
  writeFileSync(`${cwd}/package.json`, '{"type": "module"}');
  writeFileSync(`${cwd}/cluster.yaml`, readFileSync(`${root}examples/real/cluster.yaml`));
  writeFileSync(`${cwd}/main.js`, block('docs/npm.md', 'js'));
  run('npm', ['install', '--no-audit', '--no-fund', source], { cwd, env: { ...process.env, ...env } });
  assert.match(run(process.execPath, ['main.js'], { cwd }), /cache-649f97b5d6-9gn7z can never leave/);
  return cwd;
}

test('it passes publint and attw', () => {
  run('node_modules/.bin/publint', ['run', tarball, '--strict']);
  run('node_modules/.bin/attw', [tarball]);
});

test('installed from the tarball, it runs through import and require, and its types check', () => {
  const cwd = install('packed', tarball);
  assert.equal(
    run(process.execPath, ['-p', "require('podballast').order({for: 'delete', context: {pods: []}}).pods.length"], {
      cwd,
    }),
    '0\n',
  );
  const typed = `import { drain, type DrainPlan } from 'podballast';
    export const outcome: DrainPlan['outcome'] = drain({ nodes: ['a'], context: { pods: [] } }).outcome;
    // @ts-expect-error: nodes are names
    drain({ nodes: [1] });`;
  writeFileSync(`${cwd}/typed.ts`, typed);
  run(`${root}node_modules/.bin/tsc`, ['--strict', '--noEmit', '--module', 'nodenext', 'typed.ts'], { cwd });
});

test('it installs from a git URL', () => {
  // A repository of the working tree, so that uncommitted changes are tested too.
  const repository = `${folder}/repository`;
  run('git', ['init', '--quiet', repository]);
  const git = (...args) =>
    run('git', [
      '--git-dir',
      `${repository}/.git`,
      '--work-tree',
      root,
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
      ...args,
    ]);
  git('add', '--all');
  git('commit', '--quiet', '--message', 'Snapshot');
  install('cloned', `git+file://${repository}`, { CARGO_TARGET_DIR: process.env.CARGO_TARGET_DIR ?? `${root}target` });
});

test('inputs and answers fit the JSON Schema', () => {
  const schema = JSON.parse(readFileSync(`${root}npm/dist/schema.json`));
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, 'contract');
  const { context } = podballast.readManifests(readFileSync(`${root}examples/real/cluster.json`));
  const more = [
    ['drain', { nodes: ['node-2'] }],
    ['drain', {}],
    ['lint', {}],
    ['simulate', { action: { type: 'drain', name: 'node-4' } }],
  ];
  const samples = [
    ...cases.filter(({ expect }) => expect.ok),
    ...more.map(([op, input]) => ({ op, input: { ...input, context: { ...context, now: k.NOW } } })),
  ];
  for (const { name, op, input } of samples) {
    for (const [part, value] of Object.entries({ input, ok: podballast[op](input) })) {
      assert.ok(
        ajv.validate(`contract#/properties/${op}/properties/${part}`, value),
        `${name ?? op}: ${ajv.errorsText()}`,
      );
    }
  }
});

test('objects, text and bytes give the same result, also beyond ASCII', () => {
  const input = { for: 'delete', context: { pods: [k.pod('pöd-🚢')] } };
  for (const form of [input, JSON.stringify(input), Buffer.from(JSON.stringify(input))])
    assert.deepEqual(podballast.order(form).pods, ['pöd-🚢']);
});

test("PowerShell's UTF-16 reads as UTF-8 does", () => {
  const text = readFileSync(`${root}examples/real/cluster.yaml`, 'utf8');
  assert.equal(
    podballast.readManifests(Buffer.from(`\ufeff${text}`, 'utf16le')).contextJson,
    podballast.readManifests(text).contextJson,
  );
});

test('errors are typed, and say where', () => {
  assert.throws(
    () => podballast.order({ for: 'fun' }),
    (error) => error instanceof podballast.InputError && error.path === 'for',
  );
  assert.throws(() => podballast.order(undefined), podballast.InputError);
  assert.throws(
    () => podballast.order({ for: 'delete' }),
    (error) => error instanceof podballast.NeedsError && error.needs[0].slot === 'pods',
  );
  assert.throws(() => podballast.readManifests([{ name: 'a.yaml', content: 'a: 1\n b: 2' }]), {
    name: 'ManifestError',
    location: { file: 'a.yaml', line: 2 },
  });
});

test('resolve never takes a failed or wrong fetch for an answer', async () => {
  const input = { request: k.deletion(k.pod('web-0')) };
  await assert.rejects(
    podballast.resolve('admit', input, async () => null),
    /no list for budgets/,
  );
  await assert.rejects(
    podballast.resolve('admit', input, () => Promise.reject(new Error('offline'))),
    /offline/,
  );
  const scale = { namespace: 'shop', of: k.refTo(k.workload('Deployment', 'web')), context: { pods: [] } };
  await assert.rejects(
    podballast.resolve('scale', scale, () => k.workload('Deployment', 'other')),
    podballast.NeedsError,
  );
  assert.deepEqual(scale.context, { pods: [] });
});

test('the plain module runs from Python', needing('python3'), () => {
  run('python3', [
    '-m',
    'pip',
    'install',
    '--quiet',
    '--disable-pip-version-check',
    '--target',
    `${folder}/python`,
    'wasmtime',
  ]);
  const { op, input } = cases.find(({ name }) => name === 'budget/real/evict-refused');
  const env = { ...process.env, PYTHONPATH: `${folder}/python` };
  assert.equal(
    run('python3', ['examples/hosts/plain.py', 'dist/podballast.wasm', op], { input: JSON.stringify(input), env }),
    `${call(op, JSON.stringify(input))}\n`,
  );
});
