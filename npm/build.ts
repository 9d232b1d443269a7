// Builds npm/dist from npm/src, once build.sh has put the wasm and the schema there.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { compile, type JSONSchema } from 'json-schema-to-typescript';

const schema = JSON.parse(readFileSync('npm/dist/schema.json', 'utf8')) as JSONSchema;
const options = { additionalProperties: false, bannerComment: '', unreachableDefinitions: true };
// A description beside a reference would make a numbered copy of the type that it refers to.
const bare = (_: string, value: JSONSchema): JSONSchema => (value?.$ref ? { $ref: value.$ref } : value);
writeFileSync(
  'npm/generated/contract.ts',
  await compile(JSON.parse(JSON.stringify(schema, bare)), 'Operations', options),
);

const shared = { bundle: true, target: 'es2022', logLevel: 'warning' } as const;
await build({ ...shared, entryPoints: ['npm/src/index.ts'], format: 'esm', outfile: 'npm/dist/index.js' });
const node = { ...shared, entryPoints: ['npm/src/node.ts'], platform: 'node' as const };
await build({ ...node, format: 'esm', outfile: 'npm/dist/node.js' });
await build({
  ...node,
  format: 'cjs',
  outfile: 'npm/dist/cjs/node.js',
  define: { 'import.meta.url': 'packageUrl' },
  banner: { js: `"use strict"; const packageUrl = new URL("..", require("node:url").pathToFileURL(__filename));` },
});

const flags = '--declaration --emitDeclarationOnly --strict --skipLibCheck --target es2022 --module nodenext';
const entries = ['npm/src/index.ts', 'npm/src/node.ts'];
execFileSync('node_modules/.bin/tsc', [...flags.split(' '), '--outDir', 'npm/generated/types', ...entries], {
  stdio: 'inherit',
});
// The same declarations serve both module systems; the folder's package.json says which they are.
for (const [folder, type] of [
  ['npm/dist', 'module'],
  ['npm/dist/cjs', 'commonjs'],
]) {
  cpSync('npm/generated/types/generated/contract.d.ts', `${folder}/contract.d.ts`);
  for (const file of readdirSync('npm/generated/types/src').filter((file) => file !== 'wasm.d.ts')) {
    const declarations = readFileSync(`npm/generated/types/src/${file}`, 'utf8');
    writeFileSync(`${folder}/${file}`, declarations.replaceAll('../generated/contract.js', './contract.js'));
  }
  if (type === 'commonjs') writeFileSync(`${folder}/package.json`, JSON.stringify({ type }));
}
