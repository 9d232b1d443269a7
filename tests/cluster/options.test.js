// The podballast.dev/ annotations under parallel load, with two replicas of `podballast serve` on a real control plane.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { controlPlane, until } from '../support/control-plane.js';
import { optionTrials } from '../support/option-trials.js';
import { install, withHelm } from '../support/webhook.js';

describe('options under podballast serve', withHelm, () => {
  const host = {};
  before(async () => {
    host.cluster = await controlPlane();
    host.webhook = await install(host.cluster);
    await host.webhook.start();
    await host.webhook.start();
    host.guards = host.webhook.guards;
  });
  after(async () => {
    await host.webhook?.uninstall();
    await host.cluster.stop();
  });

  optionTrials(host);

  test('an evicted pod of an even spread is replaced in its own subset', async () => {
    const { cluster } = host;
    const zones = async () =>
      (await cluster.pods('even'))
        .map(({ metadata }) => metadata.labels.subset)
        .sort()
        .join('');
    const before = await cluster.pods('even');
    await Promise.all(before.slice(1).map((pod) => cluster.evict(pod)));
    await until('the old pods to go', async () => {
      const now = await cluster.pods('even');
      return (
        now.length === 3 &&
        now.filter((pod) => before.some(({ metadata }) => metadata.uid === pod.metadata.uid)).length === 1
      );
    });
    assert.equal(await zones(), 'abc');
  });
});
