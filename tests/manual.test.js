// Runs the examples of the README and the manual, and checks their links.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { root } from './support/module.js';
import { policy } from './support/wapc.js';

const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(`${root}docs`)
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(resolve(root, page), 'utf8');
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm'))].map(([, text]) => text);

for (const page of pages) {
  // The npm tests install Python's runtime, and run that example.
  for (const block of blocks(page, 'console').filter((block) => !block.includes('pip install'))) {
    for (const [command, ...output] of block
      .split(/^\$ /m)
      .slice(1)
      .map((step) => step.split('\n'))) {
      test(`${page}: ${command}`, () => {
        const env = { ...process.env, PATH: `${root}dist:${process.env.PATH}` };
        const { stdout, stderr } = spawnSync('bash', ['-c', command], { cwd: root, env, encoding: 'utf8' });
        assert.deepEqual([stdout, stderr], [output.join('\n'), '']);
      });
    }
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
