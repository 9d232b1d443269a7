// The page's end of the worker, in which every call to the core runs.
import { wrap, type Remote } from 'comlink';
import type { Session } from './worker.js';

const worker = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });

export const engine: Promise<{ session: Remote<Session> }> = new Promise((resolve, reject) => {
  worker.addEventListener('message', () => resolve({ session: wrap<Session>(worker) }), { once: true });
  worker.addEventListener('error', () =>
    reject(new Error('The rules could not be loaded. Reload the page to try again.')),
  );
});
