// Times a webhook's answers from a process of its own, so that a storm's client does not delay it.
// A message with a target starts it, and an empty one has it send back the times in ms.
import { setTimeout as sleep } from 'node:timers/promises';
import { reviewer } from '../tests/cluster/harness/review.mjs';
import type { Json } from './objects.js';

export interface Target {
  url: string;
  ca: string;
  request: Json;
  health: string;
}

let isRunning = false;

async function times(call: () => Promise<unknown>): Promise<number[]> {
  const all = [];
  for (await call(); isRunning; await sleep(5)) {
    const start = performance.now();
    await call();
    all.push(performance.now() - start);
  }
  return all;
}

process.on('message', async ({ target }: { target?: Target }) => {
  isRunning = target !== undefined;
  if (!target) return;
  const review = reviewer(target.url, target.ca);
  process.send?.(await Promise.all([times(() => review(target.request)), times(() => fetch(target.health))]));
});
