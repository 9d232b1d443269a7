import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { transformSync } from 'esbuild';
import { defineConfig, type Plugin } from 'vite';

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Emits the service worker, with the list of files that it keeps. */
const offline: Plugin = {
  name: 'offline',
  enforce: 'post',
  generateBundle(_, bundle) {
    const files = JSON.stringify(['./', ...Object.keys(bundle).filter((file) => file !== 'index.html')]);
    const define = {
      FILES: files,
      VERSION: JSON.stringify(createHash('sha256').update(files).digest('hex').slice(0, 12)),
    };
    const { code } = transformSync(readFileSync(here('src/offline.ts'), 'utf8'), {
      loader: 'ts',
      format: 'iife',
      define,
    });
    this.emitFile({ type: 'asset', fileName: 'offline.js', source: code });
  },
};

export default defineConfig({
  base: './',
  plugins: [offline],
  resolve: { alias: { podballast: here('../npm/dist/index.js') } },
  worker: { format: 'es' },
  build: {
    outDir: here('../dist/playground'),
    emptyOutDir: true,
    target: 'es2022',
    modulePreload: false,
    chunkSizeWarningLimit: 1000,
  },
});
