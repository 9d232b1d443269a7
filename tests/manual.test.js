// Runs the examples of the README and the manual, and checks their links.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { test } from 'node:test';
import { parse, parseAllDocuments } from 'yaml';
import { blocks, filesOf, pagesIn, read, readersFolder, stepsOf, withCommand } from './support/manual.js';
import { cli, root } from './support/module.js';
import { policy } from './support/wapc.js';

const guides = pagesIn('docs/guides');
const manual = [...pagesIn('docs'), ...guides];

for (const page of ['README.md', 'CHANGELOG.md', ...manual]) {
  const cwd = guides.includes(page) ? readersFolder(page) : root;
  // The npm tests install Python's runtime, and run that example. cluster/guides.test.js runs the `console cluster` blocks.
  const examples = blocks(page, 'console').filter((block) => !block.includes('pip install'));
  for (const { command, output } of examples.flatMap(stepsOf)) {
    test(`${page}: ${command}`, () => {
      const { stdout, stderr } = spawnSync('bash', ['-c', command], { cwd, env: withCommand(), encoding: 'utf8' });
      assert.deepEqual([stdout, stderr], [output, '']);
    });
  }

  test(`${page}: every link leads somewhere`, () => {
    const anchorsOf = (file) =>
      [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = [...read(page).matchAll(/\]\(([^):#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
      const file = path ? resolve(root, dirname(page), path) : resolve(root, page);
      return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
    });
    assert.deepEqual(
      broken.map(([link]) => link),
      [],
    );
  });
}

test('the README links to every page', () => {
  assert.deepEqual(
    manual.filter((page) => !read('README.md').includes(`](${page})`)),
    [],
  );
});

for (const page of guides) {
  const isManifest = ([name, text]) =>
    name.endsWith('.yaml') && parseAllDocuments(text).every((document) => document.has('kind'));
  const manifests = Object.entries(filesOf(page)).filter(isManifest);
  if (manifests.length === 0) continue;
  test(`${page}: its manifests are valid`, () => {
    const input = manifests.map(([, text]) => text).join('---\n');
    const { json, stderr } = cli(['lint', '-f', '-', '-o', 'json'], { input });
    assert.equal(stderr, '');
    // Some guides show a budget that blocks every drain.
    const errors = json.findings.filter(({ severity, code }) => severity === 'error' && code !== 'budget-never-allows');
    assert.deepEqual(errors, []);
  });
}

test("the lint guide's workflow fails on its manifest, and passes once that is fixed", () => {
  const page = 'docs/guides/lint-in-ci.md';
  const [files, cwd, action] = [filesOf(page), readersFolder(page), parse(read('action.yml'))];
  const inputs = parse(files['.github/workflows/podballast.yaml']).jobs.lint.steps.at(-1).with;
  assert.deepEqual(
    Object.keys(inputs).filter((name) => !action.inputs[name]),
    [],
  );
  const [step] = action.runs.steps;
  const variables = Object.entries(step.env).map(([variable, expression]) => {
    const [, name] = expression.match(/inputs\.(\S+)/);
    return [variable, inputs[name] ?? action.inputs[name].default];
  });
  const env = withCommand({ ...Object.fromEntries(variables), GITHUB_ACTION_PATH: root });
  const run = () => spawnSync('bash', ['-c', step.run], { cwd, env, encoding: 'utf8' });
  const { status, stdout } = run();
  assert.match(stdout, /^::error file=deploy\/api.yaml,.*budget-never-allows/m);
  assert.equal(status, 1);
  writeFileSync(`${cwd}/deploy/api.yaml`, files['deploy/api.yaml'].replace('minAvailable: 2', 'minAvailable: 1'));
  assert.equal(run().status, 0);
});

test('the fields page has every field of the definitions, and no other', () => {
  const sections = new Map(
    read('docs/fields.md')
      .split(/^#+ /m)
      .map((text) => [text.split('\n')[0].toLowerCase().replaceAll(' ', '-'), text]),
  );
  /** A row whose type links to a section stands for that section's fields too. */
  const documented = (anchor) =>
    [...sections.get(anchor).matchAll(/^\| `([\w.]+)` \| (?:[^|]*\(#([\w-]+)\))?/gm)].flatMap(([, field, type]) => [
      field,
      ...(type ? documented(type).map((inner) => `${field}.${inner}`) : []),
    ]);
  const defined = ({ properties = {}, items, additionalProperties }) =>
    (items ?? additionalProperties)
      ? defined(items ?? additionalProperties)
      : Object.entries(properties).flatMap(([field, schema]) => [
          field,
          ...defined(schema).map((inner) => `${field}.${inner}`),
        ]);
  const { items } = parse(cli(['crds']).stdout);
  assert.equal(items.length, 2);
  for (const { spec } of items) {
    for (const { schema } of spec.versions) {
      assert.deepEqual(
        ['spec', 'status', ...documented(spec.names.kind.toLowerCase())].sort(),
        defined(schema.openAPIV3Schema).sort(),
      );
    }
  }
});

test("the npm page's programs print what it says", () => {
  const outputs = blocks('docs/npm.md', 'js').map((program) => {
    const input = program.replace("'evict.json'", "'reviews/evict.json'");
    return spawnSync(process.execPath, ['--input-type=module'], {
      cwd: `${root}examples/real`,
      input,
      encoding: 'utf8',
    }).stdout;
  });
  assert.deepEqual(outputs, [blocks('docs/npm.md', 'text')[0], 'WithinBudget\n']);
});

test("the Kubewarden page's settings load", () => {
  assert.equal(
    policy('budget').invoke('validate_settings', parse(blocks('docs/kubewarden.md', 'yaml')[1]).settings).valid,
    true,
  );
});

test('the files and functions that the development page names exist', () => {
  const page = read('docs/development.md');
  const paths = [...page.matchAll(/`((?:src|host|tests|rust|docs)\/[\w./-]*)`/g)].map(([, path]) => path);
  assert.deepEqual(
    paths.filter((path) => !existsSync(`${root}${path}`)),
    [],
  );
  const named = [...page.matchAll(/`(?:\w+::)?(\w+)`\s+in\s+`((?:src|host)\/[\w/]+\.rs)`/g)];
  assert.ok(named.length > 10);
  const isDefined = ([, name, path]) => new RegExp(`(fn|struct|enum) ${name}\\b`).test(read(path));
  assert.deepEqual(
    named.filter((one) => !isDefined(one)).map(([text]) => text),
    [],
  );
});
