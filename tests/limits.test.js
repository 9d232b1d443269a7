// Input past each limit of docs/contract.md is refused within a memory cap, and a long-lived instance does not grow.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { closeSync, ftruncateSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { test } from 'node:test';
import { load } from '../examples/hosts/plain.ts';
import { cases } from './support/cases.js';
import { root } from './support/module.js';
import * as k from './support/objects.js';
import { seeded } from './support/random.js';

const onLinux = { skip: process.platform !== 'linux' && 'the cap needs ulimit -v' };

/** Runs the command with that many MiB of address space, and ten seconds of CPU. */
function capped(mebibytes, args, options) {
  const script = `ulimit -v ${mebibytes << 10} -t 10; exec dist/podballast "$@"`;
  const { status, stderr } = spawnSync('bash', ['-c', script, '-', ...args], {
    cwd: root,
    encoding: 'utf8',
    ...options,
  });
  assert.equal(status, 2, stderr);
  return stderr;
}

const nested = (depth) => `${'['.repeat(depth)}${']'.repeat(depth)}`;
const set = k.workload('ReplicaSet', 'web', 1);
const chain = k
  .range(66)
  .reduce((owners, i) => [...owners, k.workload('Rollout', `link-${i}`, 1, { owner: owners.at(-1) })], []);
const reserving = {
  ...k.workload('StatefulSet', 'db', 1, { spec: { reserveOrdinals: ['0-2000000000'] } }),
  apiVersion: 'apps.kruise.io/v1beta1',
};
const scaleOf = (owners) => ({ namespace: 'shop', of: k.refTo(owners.at(-1)), context: k.context({ owners }) });
const stateful = k.workload('StatefulSet', 'db', 1);
const even = k.spread('db', { targetRef: k.refTo(stateful), subsets: [{ name: 'a' }] }, k.options({ fill: 'Even' }));

for (const [limit, operation, input, expected, mebibytes = 256] of [
  ['nesting of JSON', 'reconcile', `{"unread":${nested(1e7)}}`, /nested more than 256/],
  ['items held', 'reconcile', `{"context":{"pods":[${'{},'.repeat(2e7)}{}]}}`, /too many items/, 1280],
  ['a chain of owners', 'scale', scaleOf(chain), /more than 64/],
  ['reserved ordinals', 'scale', scaleOf([reserving]), /more than 1000000 ordinals/],
  ['pods of a rollout step', 'rollout', k.cloneSetRollout(2e9, {}, []), /spec.replicas/],
  [
    'pods of an action',
    'simulate',
    {
      action: { type: 'scale', namespace: 'shop', workload: k.refTo(set), replicas: 2e9 },
      context: k.context({ owners: [set] }),
    },
    /from 0 to 2000000000 pods, and a simulation changes at most 1000 at once/,
  ],
  [
    'an ordinal under a fill',
    'admit',
    {
      request: k.creation(k.pod('db-9000000000000', stateful)),
      context: k.context({ owners: [stateful], spreads: [even] }),
    },
    /above 1000000/,
  ],
]) {
  test(`past the limit on ${limit}`, onLinux, () => {
    assert.match(
      capped(mebibytes, ['call', operation], { input: typeof input === 'string' ? input : JSON.stringify(input) }),
      expected,
    );
  });
}

test('past the limits on YAML', onLinux, () => {
  assert.match(capped(256, ['lint', '-f', '-'], { input: `a: ${nested(1e6)}` }), /nest|recursion/);
  const laughs = k.range(30).map((i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]`);
  assert.match(capped(256, ['lint', '-f', '-'], { input: ['a0: &a0 [lol]', ...laughs].join('\n') }), /alias/);
});

test("past the limit on a call's input, the rest is not read", onLinux, (t) => {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  const sparse = openSync(`${folder}/input`, 'w+');
  t.after(() => (closeSync(sparse), rmSync(folder, { recursive: true })));
  ftruncateSync(sparse, 8 * 2 ** 30);
  assert.match(capped(2560, ['call', 'admit'], { stdio: [sparse, 'pipe', 'pipe'] }), /limit/);
});

test('one instance answers a million mixed calls with flat memory', () => {
  const [call, random] = [load(`${root}dist/podballast.wasm`), seeded(1)];
  const whole = cases.map(({ op, input, text }) => [op, Buffer.from(text ?? JSON.stringify(input))]);
  const calls = k.range(10_000).map((index) => {
    const [operation, bytes] = random.pick(whole);
    const start = bytes.subarray(0, random.int(0, Math.min(bytes.length, 1500)));
    const damaged = Buffer.from(bytes).fill(
      random.int(0, 255),
      start.length,
      start.length + Math.sign(bytes.length - start.length),
    );
    return [
      [operation, bytes],
      [operation, damaged],
      ['unknown', start],
      [operation, '{}'],
      [operation, start],
    ][Math.min(index % 10, 4)];
  });
  const kinds = new Set();
  const sizes = k.range(100).map(() => {
    for (const [operation, input] of calls) kinds.add(call(operation, input).slice(2, 4));
    return call.memory.buffer.byteLength;
  });
  assert.deepEqual([...kinds].sort(), ['er', 'ne', 'ok']);
  assert.equal(sizes.at(-1), sizes[1]);
});
