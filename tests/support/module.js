import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { load } from '../../examples/hosts/plain.ts';

export const root = fileURLToPath(new URL('../../', import.meta.url));
export const call = load(`${root}dist/podballast.wasm`);
export const answer = (operation, input) => JSON.parse(call(operation, JSON.stringify(input)));

export function ok(operation, input) {
  const result = answer(operation, input);
  assert.ok(result.ok, `expected a result, got ${JSON.stringify(result)}`);
  return result.ok;
}

/** Runs the built command in the repository's root. */
export function cli(args, options = {}) {
  const { status, stdout, stderr, error } = spawnSync(`${root}dist/podballast`, args, {
    cwd: root,
    encoding: 'utf8',
    maxBuffer: 1 << 30,
    ...options,
  });
  assert.ifError(error);
  return {
    status,
    stdout,
    stderr,
    get json() {
      return JSON.parse(stdout);
    },
  };
}

/** Test options that skip when a program is missing, except in CI, where that must fail. */
export function needing(...programs) {
  const missing = programs.filter((program) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status !== 0);
  return { skip: missing.length > 0 && !process.env.CI && `${missing.join(' and ')} not found` };
}
