// A PodDisruptionBudget that guards deletions, through the module, the Kubewarden policy and the command.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { readManifests } from 'podballast';
import { answer, cli, ok, root } from './support/module.js';
import * as k from './support/objects.js';
import { policy } from './support/wapc.js';

const EXAMPLE = 'examples/clusters/17-guarded-deletions.yaml';
const db = k.workload('StatefulSet', 'db', 3);
const pods = k.podsOf(db);
const pdb = (limit, protect) =>
  k.disruptionBudget('db', { ...k.byApp('db'), ...limit }, protect ? k.options({ protect }) : {});

test('the policy agrees with the module, by the annotation and by the setting', () => {
  const budgets = policy('budget');
  for (const [minAvailable, protect, settings, expected] of [
    [3, undefined, {}, true],
    [3, 'DELETE', {}, false],
    [2, 'DELETE', {}, true],
    [3, undefined, { pdbsProtectDeletions: true }, false],
    [3, 'EVICT', { pdbsProtectDeletions: true }, true],
  ]) {
    const [budget, request] = [pdb({ minAvailable }, protect), k.deletion(pods[0])];
    const context = k.context({ pods, owners: [db], budgets: [budget] });
    assert.equal(ok('admit', { request, context, settings }).allowed, expected);
    const objects = [...pods, db, budget, k.node('node-0')];
    assert.equal(budgets.validate(request, { objects }, settings).accepted, expected);
  }
});

test('an eviction needs only the budgets, and a deletion is never decided from the stored status', () => {
  const status = { observedGeneration: 1, disruptionsAllowed: 1, currentHealthy: 3, desiredHealthy: 2 };
  const context = { now: k.NOW, budgets: [{ ...pdb({ maxUnavailable: 1 }, 'DELETE'), status }], spreads: [] };
  assert.equal(ok('admit', { request: k.eviction(pods[0]), context, settings: { readOnly: true } }).reason, 'NoBudget');
  assert.match(JSON.stringify(answer('admit', { request: k.deletion(pods[0]), context })), /"slot":"pods"/);
});

test('in a simulation, a deletion and an eviction share the slot, and a scale-down finishes', () => {
  let context = { ...readManifests(readFileSync(`${root}${EXAMPLE}`)).context, now: k.NOW };
  function act(type, more) {
    const result = ok('simulate', { action: { type, namespace: 'shop', ...more }, context });
    context = result.context;
    return result;
  }
  const allowed = (type, name) => act(type, { name }).events[0].decision.allowed;
  assert.deepEqual([allowed('delete', 'queue-0'), allowed('delete', 'queue-1')], [true, false]);
  assert.equal(allowed('evict', 'queue-1'), false);
  act('ready');
  assert.deepEqual([allowed('evict', 'queue-1'), allowed('delete', 'queue-2')], [true, false]);
  act('ready');
  const workload = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'queue' };
  assert.equal(act('scale', { workload, replicas: 1 }).overview.pods.length, 1);
});

test('drain says that deleting is no way around it, and a snapshot keeps the annotation', () => {
  const input = readFileSync(`${root}${EXAMPLE}`, 'utf8').replace('maxUnavailable: 1', 'maxUnavailable: 0');
  assert.match(cli(['drain', 'node-1', '-f', '-'], { input }).stdout, /also guards deletions/);
  assert.match(cli(['snapshot', '-f', EXAMPLE]).stdout, /podballast.dev\/protect"?: ?"?DELETE/);
});
