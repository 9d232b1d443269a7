// Reads the manual's pages, their code blocks, and the files that a guide tells its reader to save.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { root } from './module.js';

export const pagesIn = (folder) =>
  readdirSync(`${root}${folder}`)
    .filter((name) => name.endsWith('.md'))
    .map((name) => `${folder}/${name}`);
export const read = (page) => readFileSync(resolve(root, page), 'utf8');
export const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm'))].map(([, text]) => text);

/** The commands of a console block, each with the output that the page shows. */
export const stepsOf = (block) =>
  block
    .split(/^\$ /m)
    .slice(1)
    .map((step) => step.split('\n'))
    .map(([command, ...output]) => ({ command, output: output.join('\n') }));

/** A guide's YAML and JavaScript blocks, by the file name in their first line. */
export const filesOf = (page) =>
  Object.fromEntries(blocks(page, '(?:yaml|js)').map((text) => [text.match(/^(?:#|\/\/) (\S+)\n/)[1], text]));

/** A folder as a guide's reader has it: with the guide's files, the npm package, and the repository's examples. */
export function readersFolder(page) {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  process.once('exit', () => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(filesOf(page))) {
    mkdirSync(dirname(`${folder}/${name}`), { recursive: true });
    writeFileSync(`${folder}/${name}`, text);
  }
  mkdirSync(`${folder}/node_modules`);
  symlinkSync(root, `${folder}/node_modules/podballast`);
  for (const name of ['examples', 'tests']) symlinkSync(`${root}${name}`, `${folder}/${name}`);
  return folder;
}

export const withCommand = (env) => ({ ...process.env, PATH: `${root}dist:${process.env.PATH}`, ...env });
