// Taking times, and printing them as Markdown tables.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';

export type Row = (string | number)[];

export const { values: flags, positionals: chosen } = parseArgs({
  allowPositionals: true,
  options: { row: { type: 'string', default: '' } },
});

/** Whether `--row` asks for the row with these first cells. */
export const isWanted = (...cells: Row): boolean => new RegExp(flags.row, 'i').test(cells.join(' | '));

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

/** Runs a command under GNU time. `seconds` are the CPU's, which other work on the machine changes less than the clock's. */
export function usage(command: string[]): { seconds: number; elapsed: number; megabytes: number } {
  const { status, stderr } = spawnSync('time', ['-f', '%U %S %e %M', ...command], {
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  if (status !== 0) throw new Error(`${command.join(' ')}: ${stderr}`);
  const [user = NaN, system = NaN, elapsed = NaN, kilobytes = NaN] = stderr.trim().split(' ').map(Number);
  return { seconds: Number((user + system).toFixed(2)), elapsed, megabytes: kilobytes * 0.001024 };
}

export const residentMegabytes = ({ pid }: { pid?: number }): number =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;

export function row(cells: Row): void {
  console.log(`| ${cells.join(' | ')} |`);
}

/** Starts a table. All columns but the first `words` hold numbers. */
export function heading(header: string[], words = 1): void {
  console.log();
  row(header);
  console.log(`|${header.map((_, index) => (index < words ? '---' : '--:')).join('|')}|`);
}
