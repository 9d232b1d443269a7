import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ok } from '../support/module.js';
import * as k from '../support/objects.js';
import { seeded, seeds } from '../support/random.js';

test('a played rollout ends, and never passes maxUnavailable or maxSurge', () => {
  for (const seed of seeds(1500)) {
    const { int, pick, chance } = seeded(seed);
    const replicas = int(1, 14);
    const [maxSurge, partition] = [pick([0, 0, 1, 3]), chance(0.3) ? int(0, replicas) : 0];
    const maxUnavailable = int(maxSurge ? 0 : 1, 4);
    const podUpdatePolicy = pick(['ReCreate', 'InPlaceIfPossible', 'InPlaceOnly']);
    const hook = chance(0.3) ? { labelsHandler: { app: 'web' } } : undefined;
    const spec = {
      minReadySeconds: pick([0, 30]),
      lifecycle: hook && pick([{ preDelete: hook }, { inPlaceUpdate: hook }, { preNormal: hook }]),
      scaleStrategy: { podsToDelete: chance(0.2) ? ['web-0', 'web-1'] : [] },
      updateStrategy: { rollingUpdate: { maxUnavailable, maxSurge, partition, podUpdatePolicy } },
    };
    const sick = chance(0.3) ? 0.2 : 0;
    const given = k
      .range(Math.max(0, replicas + pick([0, 0, 0, -2, 2])))
      .map(() => ({ ready: !chance(sick), node: `node-${int(0, 2)}` }));
    const input = k.cloneSetRollout(replicas, spec, given);
    if (chance(0.3)) input.context.budgets = [k.budget('guard', { ...k.byApp('web'), maxUnavailable: int(1, 2) })];
    const { play } = ok('rollout', { ...input, play: true });

    const pods = new Map(given.map(({ ready }, i) => [`web-${i}`, { isUp: ready, revision: 'web-old' }]));
    const up = () => [...pods.values()].filter(({ isUp }) => isUp).length;
    const where = `seed ${seed}: ${play.message}`;
    for (const batch of play.batches) {
      const [upBefore, sizeBefore] = [up(), pods.size];
      const inPlace = batch.update.filter(({ how }) => how === 'InPlace');
      for (const name of batch.delete) assert.ok(pods.delete(name), where);
      for (const { name } of [...inPlace, ...batch.lifecycle.filter(({ state }) => state.startsWith('Preparing'))])
        pods.get(name).isUp = false;
      for (const { name } of batch.create) assert.ok(!pods.has(name) && pods.set(name, {}), where);
      assert.ok(up() >= Math.min(upBefore, replicas - maxUnavailable), where);
      assert.ok(pods.size <= Math.max(sizeBefore, replicas + maxSurge), where);
      for (const { name, revision } of [...batch.create, ...inPlace]) pods.set(name, { isUp: true, revision });
      for (const { name } of batch.lifecycle.filter(({ state }) => state === 'Normal')) pods.get(name).isUp = true;
    }
    assert.notEqual(play.outcome, 'Unfinished', where);
    if (play.outcome === 'Stuck') assert.ok(given.some(({ ready }) => !ready) && play.holds.length > 0, where);
    else
      assert.deepEqual(
        [pods.size, [...pods.values()].filter(({ revision }) => revision === 'web-old').length <= partition],
        [replicas, true],
        where,
      );
  }
});
