// Plans against recorded drains of a real control plane, and against situations that users report.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { mismatch } from './support/cases.js';
import { cli, ok, root } from './support/module.js';

const folder = `${root}tests/drains/`;
const lines = (bytes) => String(bytes).trim().split('\n').map(JSON.parse);
const drains = lines(gunzipSync(readFileSync(`${folder}real.jsonl.gz`)));
const plans = drains.map(({ input }) => ok('drain', input));

test('no plan is certain and wrong about a real drain, and none misses a stranded workload', () => {
  drains.forEach(({ name, real }, index) => {
    const { outcome, stranded } = plans[index];
    const names = (list) => list.map(({ workload }) => workload.name);
    const missed = real.short.filter((app) => !names(stranded).includes(app));
    const wronglyCertain = names(stranded.filter(({ certain }) => certain)).filter((app) => !real.short.includes(app));
    assert.deepEqual([missed, wronglyCertain], [[], []], name);
    if (outcome !== 'Depends') assert.equal(outcome === 'Finishes', real.finished, name);
  });
});

test('few plans are unsure, and few stranded workloads are false alarms', () => {
  const alarms = plans.flatMap(({ stranded }, i) =>
    stranded.map((s) => drains[i].real.short.includes(s.workload.name)),
  );
  assert.ok(plans.filter(({ outcome }) => outcome === 'Depends').length <= 0.15 * plans.length);
  assert.ok(alarms.filter((isShort) => !isShort).length <= 0.35 * alarms.length);
});

test('the spare nodes that a plan names clear every blocker that it says they do', () => {
  let cleared = 0;
  drains.forEach(({ name, input }, index) => {
    const { spareNodes, blockers } = plans[index];
    const promised = blockers.filter(({ fix }) => /^add \d+ nodes? like/.test(fix)).map(({ budget }) => budget);
    if (promised.length === 0) return;
    const after = ok('drain', { ...input, options: { spareNodes } }).blockers.map(({ budget }) => budget);
    assert.deepEqual(
      after.filter((budget) => promised.includes(budget)),
      [],
      name,
    );
    cleared += promised.length;
  });
  assert.ok(cleared >= 10);
});

for (const { args, exit, expect } of lines(readFileSync(`${folder}situations.jsonl`))) {
  test(args.join(' '), () => {
    const { status, json } = cli([...args, '-o', 'json'], { cwd: folder });
    assert.deepEqual([mismatch(expect, json), status], [undefined, exit]);
  });
}
