// Even spreads and minimums, for any shares and at every size.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patched } from '../support/cases.js';
import { ok } from '../support/module.js';
import * as k from '../support/objects.js';
import { History, seeded, seeds, Timeline } from '../support/random.js';

const cost = ({ metadata }) => Number(metadata.annotations['controller.kubernetes.io/pod-deletion-cost']);

function plan(random) {
  const cuts = [
    0,
    ...random
      .shuffled(k.range(99))
      .slice(0, random.int(1, 3))
      .map((cut) => cut + 1),
    100,
  ].sort((a, b) => a - b);
  const shares = cuts.slice(1).map((cut, i) => cut - cuts[i]);
  const minimums = shares.map(() => (random.chance(0.2) ? random.int(1, 3) : 0));
  const set = k.workload('ReplicaSet', 'web', random.int(1, 25));
  const subsets = shares.map((share, i) => ({ name: `s${i}`, maxReplicas: `${share}%` }));
  const options = k.options({ fill: 'Even', 'min-replicas': `${minimums.map((minimum, i) => `s${i}=${minimum}`)}` });
  return { set, shares, minimums, spread: k.spread('web', { targetRef: k.refTo(set), subsets }, options) };
}

/** Takes the pods away by cost, as a scale-down does, and checks the shape at each size. */
function check(seed, { shares, minimums }, pods) {
  const least = minimums.reduce((sum, minimum) => sum + minimum);
  for (const left = pods.toSorted((a, b) => cost(b) - cost(a)); left.length > 0; left.pop()) {
    const counts = shares.map((_, i) => left.filter((pod) => k.subsetOf(pod) === `s${i}`).length);
    const holds = (count, i) => {
      if (left.length <= least) return count <= minimums[i];
      const lead = count - (left.length * shares[i]) / 100;
      return count >= minimums[i] && (count === minimums[i] || lead < 1) && (least > 0 || lead > -1.5);
    };
    assert.ok(counts.every(holds), `seed ${seed}: ${counts} under shares of ${shares} and minimums of ${minimums}`);
  }
}

test('under a host that writes, the shape holds at every size', () => {
  for (const seed of seeds(100)) {
    const chosen = plan(seeded(seed));
    const { set, spread } = chosen;
    const context = k.context({ owners: [set], spreads: [spread] });
    spread.status = ok('reconcile', { context }).spreads[0].status;
    for (const i of k.range(set.spec.replicas)) {
      const pod = k.pod(`web-${i}`, set);
      const { patch, effects } = ok('admit', { request: k.creation(pod), context: { ...context, pods: undefined } });
      spread.status = effects[0].status;
      context.pods.push(patched(pod, patch));
    }
    for (const { target, annotations } of ok('reconcile', { context }).effects) {
      Object.assign(
        context.pods.find(({ metadata }) => metadata.name === target.name)?.metadata.annotations ?? {},
        annotations,
      );
    }
    check(seed, chosen, context.pods);
    assert.deepEqual(
      ok('reconcile', { context }).effects.filter(({ action }) => action === 'annotate'),
      [],
    );
  }
});

test('and so it does when a host that cannot write makes all the pods at once, from lists that lag', () => {
  for (const seed of seeds(100)) {
    const [random, timeline] = [seeded(seed), new Timeline()];
    const chosen = plan(random);
    const [pods, object] = [new History(timeline, []), k.newPod(chosen.set)];
    let serial = 0;
    const create = () => {
      const context = k.context({
        pods: pods.asOf(timeline.now - random.int(0, 1000)),
        owners: [chosen.set],
        spreads: [chosen.spread],
      });
      const request = k.creation(object, { uid: `${seed}-${serial++}` });
      const pod = patched(object, ok('admit', { request, context, settings: { readOnly: true } }).patch);
      timeline.after(random.int(0, 1000), () => {
        if (pods.items.some(({ metadata }) => metadata.name === pod.metadata.name)) return create();
        pods.items = [...pods.items, pod];
      });
    };
    k.range(chosen.set.spec.replicas).forEach(create);
    timeline.run(600_000);
    assert.equal(pods.items.length, chosen.set.spec.replicas);
    check(seed, chosen, pods.items);
  }
});
