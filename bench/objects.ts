// Inputs of any size, made from the real objects in examples/real.
import { readFileSync } from 'node:fs';

/* eslint-disable @typescript-eslint/no-explicit-any -- these are whole Kubernetes objects, changed here and there */
export type Json = any;

const read = (file: string): Json =>
  JSON.parse(readFileSync(new URL(`../examples/real/${file}`, import.meta.url), 'utf8'));
const items: Json[] = read('cluster.json').items;

export const review = (name: string): Json => read(`reviews/${name}.json`);
export const find = (kind: string, prefix: string): Json =>
  structuredClone(items.find((item) => item.kind === kind && item.metadata.name.startsWith(prefix)));
export const now: string = find('Pod', 'web').metadata.creationTimestamp;

/** Copies of a real pod, of different ages and on different nodes, in no order. The first keeps its name. */
export function copies(model: Json, count: number): Json[] {
  return Array.from({ length: count }, (_, index) => {
    const pod = structuredClone(model);
    const shuffled = (index * 7919) % count;
    if (index > 0) Object.assign(pod.metadata, { name: `${model.metadata.generateName}${shuffled}`, uid: `${index}` });
    pod.metadata.creationTimestamp = new Date(Date.parse(now) - shuffled * 1000).toISOString();
    pod.spec.nodeName = `node-${index % 97}`;
    return pod;
  });
}

export function median(times: number[]): number {
  return times.toSorted((a, b) => a - b)[times.length >> 1] ?? NaN;
}

/** Each function's median time in ms. They take turns, so that noise hits all alike. */
export function timed(functions: (() => unknown)[], repeats: number, rounds = 15): number[] {
  const times = functions.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    functions.forEach((run, index) => {
      const start = performance.now();
      for (let i = 0; i < repeats; i++) run();
      times[index]?.push((performance.now() - start) / repeats);
    });
  }
  return times.map(median);
}

/** Prints a Markdown table. All columns but the first `words` hold numbers. */
export function table(header: string[], rows: (string | number)[][], words = 1): void {
  const rule = `|${header.map((_, index) => (index < words ? '---' : '--:')).join('|')}|`;
  const lines = [header, ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`${lines.toSpliced(1, 0, rule).join('\n')}\n`);
}
