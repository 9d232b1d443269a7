// `lint` of a repository with 100 overlays, beside rendering them one after another. Needs kubectl or kustomize.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { heading, row } from './measure.js';

const [OVERLAYS, APPS, ROUNDS] = [100, 10, 3];

function write(folder: string, name: string, text: string): void {
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${folder}/${name}`, text);
}

/** Returns the overlays' folders. */
function writeRepository(root: string): string[] {
  const app = readFileSync('examples/repository/base/web.yaml', 'utf8');
  const apps = Array.from({ length: APPS }, (_, index) => app.replaceAll('web', `web${index}`));
  write(`${root}/base`, 'apps.yaml', apps.join('---\n'));
  write(`${root}/base`, 'kustomization.yaml', 'resources: [apps.yaml]\n');
  return Array.from({ length: OVERLAYS }, (_, index) => {
    const [folder, replicas] = [`${root}/overlays/${index}`, [{ name: 'web0', count: 3 + index }]];
    write(
      folder,
      'kustomization.yaml',
      JSON.stringify({ namespace: `shop-${index}`, resources: ['../../base'], replicas }),
    );
    return folder;
  });
}

function seconds(commands: [string, ...string[]][]): number {
  const start = performance.now();
  for (const [program, ...args] of commands) {
    const { status, stderr } = spawnSync(program, args, { encoding: 'utf8' });
    if (status !== 0) throw new Error(`${program}: ${stderr}`);
  }
  return (performance.now() - start) / 1000;
}

export function benchLint(): void {
  const root = mkdtempSync(`${tmpdir()}/podballast-`);
  const tool: [string, string] = spawnSync('kustomize', ['version']).error
    ? ['kubectl', 'kustomize']
    : ['kustomize', 'build'];
  try {
    const overlays = writeRepository(root);
    let [serial, lint] = [Infinity, Infinity];
    for (let round = 0; round < ROUNDS; round++) {
      serial = Math.min(serial, seconds(overlays.map((folder) => [...tool, folder])));
      lint = Math.min(lint, seconds([['dist/podballast', 'lint', '-f', root]]));
    }
    heading(['Tool', 'One after another, s', '`lint`, s', 'Ratio']);
    row([`\`${tool.join(' ')}\``, ...[serial, lint, lint / serial].map((number) => number.toFixed(2))]);
  } finally {
    rmSync(root, { recursive: true });
  }
}
