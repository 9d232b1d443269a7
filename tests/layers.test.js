// The shape of the Rust source: which layer may use which, and that no files import each other in a circle.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const LAYERS = {
  src: ['model', 'context', 'rules', 'ops'],
  'host/src': ['client', 'serve', 'cli'],
};
const CRATES = [...Object.keys(LAYERS), 'json/src', 'manifests/src', 'policies/kubewarden/src', 'rust/src'];

/** A file's code, without its comments and its unit tests. */
const codeOf = (file) =>
  readFileSync(join(root, file), 'utf8')
    .split(/^#\[cfg\(test\)\]\nmod tests \{/m)[0]
    .replace(/^\s*\/\/.*$/gm, '');

/** Writes `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`. */
function flatten(tree) {
  const innermost = /([\w:]*)\{([^{}]*)\}/;
  let text = tree.replace(/ as \w+/g, '').replace(/\s/g, '');
  while (innermost.test(text)) {
    text = text.replace(innermost, (_, prefix, names) =>
      names.split(',').flatMap((name) => (name ? [prefix + name] : [])),
    );
  }
  return text.split(',').map((path) => path.split('::').filter((segment, i) => segment !== 'self' || i === 0));
}

const usesOf = (code) => [...code.matchAll(/^\s*(?:pub(?:\(\w+\))? )?use ([^;]+);/gm)].flatMap(([, t]) => flatten(t));
const isIndex = (file) => /\/(mod|lib|main)\.rs$/.test(file);
const moduleOf = (file) => (isIndex(file) ? dirname(file) : file.replace(/\.rs$/, ''));
const fileOf = (module) =>
  [`${module}.rs`, `${module}/mod.rs`, `${module}/lib.rs`, `${module}/main.rs`].find((file) =>
    existsSync(join(root, file)),
  );

/** The file that defines what `path` names, as seen from `file`. Nothing for another crate's. */
function definition(crate, file, [first, ...rest], isLocal = false) {
  const next = (target) => (rest.length > 0 && target ? definition(crate, target, rest, true) : target);
  if (first === 'crate') return definition(crate, fileOf(crate), rest, true);
  if (first === 'super') return definition(crate, fileOf(dirname(moduleOf(file))), rest, true);
  const own = fileOf(moduleOf(file));
  const child = fileOf(`${moduleOf(file)}/${first}`);
  const imported = own && usesOf(codeOf(own)).find((path) => path.at(-1) === first && path[0] !== first);
  if (imported && !(child && rest.length > 0) && (!isLocal || isIndex(own))) {
    return definition(crate, own, [...imported, ...rest]);
  }
  if (child) return next(child);
  return isLocal ? own : undefined;
}

function importsOf(crate) {
  const files = readdirSync(join(root, crate), { recursive: true }).filter((name) => name.endsWith('.rs'));
  const sources = files.filter((name) => !/(^|\/)(testing|tests)(\.rs|\/)/.test(name));
  return new Map(
    sources.map((name) => {
      const [file, code] = [`${crate}/${name}`, codeOf(`${crate}/${name}`)];
      const inline = [...code.replace(/^\s*(pub(\(\w+\))? )?use [^;]+;/gm, '').matchAll(/\b[a-z_]+(?:::\w+)+/g)];
      const used = usesOf(code.replace(/^pub(\(\w+\))? use [^;]+;/gm, ''));
      const paths = [...used, ...inline.map(([path]) => path.split('::'))];
      const targets = paths.map((path) => definition(crate, file, path));
      return [file, new Set(targets.filter((target) => target && target !== file))];
    }),
  );
}

function circlesOf(imports) {
  const [circles, done] = [[], new Set()];
  function visit(file, trail) {
    if (trail.includes(file)) return circles.push([...trail.slice(trail.indexOf(file)), file].join(' -> '));
    if (done.has(file)) return;
    for (const next of imports.get(file) ?? []) visit(next, [...trail, file]);
    done.add(file);
  }
  for (const file of imports.keys()) visit(file, []);
  return circles;
}

test('the check follows a re-export to the file that defines it, and sees a circle', () => {
  assert.ok(importsOf('src').get('src/ops/scale.rs').has('src/context/owner_chain.rs'));
  assert.deepEqual(circlesOf(new Map(Object.entries({ a: ['b'], b: ['a'] }))), ['a -> b -> a']);
});

for (const crate of CRATES) {
  test(`no files of ${crate} import each other in a circle`, () => assert.deepEqual(circlesOf(importsOf(crate)), []));
}

for (const [crate, layers] of Object.entries(LAYERS)) {
  test(`each folder of ${crate} uses only those before it`, () => {
    const layerOf = (file) => layers.indexOf(file.slice(crate.length + 1).split('/')[0]);
    const upward = [...importsOf(crate)].flatMap(([file, targets]) =>
      [...targets].filter((target) => layerOf(file) >= 0 && layerOf(target) > layerOf(file)).map((t) => [file, t]),
    );
    assert.deepEqual(upward, []);
  });
}
