// Spreads under a host that cannot write. Lists lag by up to 1 s and differ between requests, a pod is stored within
// 1 s, and clocks agree within 0.5 s.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patched } from '../support/cases.js';
import { ok } from '../support/module.js';
import * as k from '../support/objects.js';
import { History, seeded, seeds, Timeline } from '../support/random.js';

const COST = 'controller.kubernetes.io/pod-deletion-cost';
const userInfo = { username: 'system:serviceaccount:kube-system:replicaset-controller' };
const isActive = ({ metadata }) => !metadata.deletionTimestamp;
const activeIn = (subset, pods) => pods.filter((pod) => isActive(pod) && k.subsetOf(pod) === subset);
const capped = (set, cap) =>
  k.spread('zones', { targetRef: k.refTo(set), subsets: [{ name: 'a', maxReplicas: cap }, { name: 'b' }] });
const even = (set) =>
  k.spread('zones', { targetRef: k.refTo(set), subsets: [{ name: 'a' }, { name: 'b' }] }, k.options({ fill: 'Even' }));

/** The pod as it is admitted, or nothing if it is refused. */
function admitted(set, spread, pods, now, uid) {
  const object = k.newPod(set);
  const { allowed, patch } = ok('admit', {
    request: k.creation(object, { uid, userInfo }),
    context: k.context({ now: k.iso(now), pods, owners: [set], spreads: [spread] }),
    settings: { readOnly: true },
  });
  return allowed ? patched(object, patch) : undefined;
}

/** A ReplicaSet that makes all its pods at once, replaces each that is evicted, and retries what is refused. */
function controller(seed, set, spread) {
  const [random, timeline] = [seeded(seed), new Timeline()];
  timeline.now += random.int(0, 60_000);
  const pods = new History(timeline, []);
  let serial = 0;
  const create = (then) => {
    const [lagging, now] = [pods.asOf(timeline.now - random.int(0, 1000)), timeline.now + random.int(-250, 250)];
    const pod = admitted(set, spread, lagging, now, `${seed}-${serial++}`);
    if (pod) pod.metadata.name ??= `web-${serial}`;
    timeline.after(random.int(0, 1000), () => {
      if (!pod || pods.items.some(({ metadata }) => metadata.name === pod.metadata.name)) return create(then);
      pods.items = [...pods.items, pod];
      then?.(pod);
    });
  };
  const evict = (pod, shutdown, then) => {
    const going = { ...pod, metadata: { ...pod.metadata, deletionTimestamp: k.iso(timeline.now) } };
    pods.items = pods.items.map((other) => (other === pod ? going : other));
    timeline.after(shutdown, () => (pods.items = pods.items.filter((other) => other !== going)));
    create(then);
  };
  return { random, timeline, pods, create, evict };
}

test('a subset is never overfilled while pods come and go', () => {
  let full = 0;
  for (const seed of seeds(150)) {
    const cap = 1 + (seed % 6);
    // More replicas than pods, as in a scale-up that has not ended, so that no request can tell that its list lags.
    const set = k.workload('ReplicaSet', 'web', 100);
    const { random, timeline, pods, create, evict } = controller(seed, set, capped(set, cap));
    const live = (pod) => timeline.after(random.int(0, 20_000), () => evict(pod, random.int(0, 3000), live));
    k.range(cap * 2).forEach(() => create(live));
    timeline.run(40_000, () => {
      const count = activeIn('a', pods.items).length;
      assert.ok(count <= cap, `seed ${seed}: ${count} pods under a cap of ${cap}`);
      full += count === cap;
    });
  }
  assert.ok(full > 1000, `subsets were full ${full} times`);
});

for (const [title, spreadOf] of [
  ['a cap', (set) => capped(set, 5)],
  ['an even fill', even],
]) {
  test(`under ${title}, the replacement of an evicted pod gets its subset and cost, however long that takes to stop`, () => {
    for (const seed of seeds(60)) {
      const set = k.workload('ReplicaSet', 'web', 10);
      const { random, timeline, pods, create, evict } = controller(seed, set, spreadOf(set));
      let [made, replaced] = [0, 0];
      const evictOne = () => {
        const [pod, since] = [random.pick(pods.items.filter(isActive)), timeline.now];
        evict(pod, random.pick([0, 3000, 600_000]), (next) => {
          const placeOf = (pod) => [k.subsetOf(pod), pod.metadata.annotations[COST]];
          assert.deepEqual(placeOf(next), placeOf(pod), `seed ${seed}`);
          assert.ok(timeline.now - since < 20_000, `seed ${seed}`);
          if (++replaced < 5) timeline.after(random.int(1000, 10_000), evictOne);
        });
      };
      k.range(10).forEach(() => create(() => ++made === 10 && timeline.after(1000, evictOne)));
      timeline.run(600_000);
      assert.deepEqual([replaced, activeIn('a', pods.items).length], [5, 5], `seed ${seed}`);
    }
  });
}

test('the pods that version 0.2.0 named keep their places', () => {
  const set = k.workload('ReplicaSet', 'web', 6);
  // As that version admitted them: the name, the subset and the deletion cost. One pod of the fill has its place's second name.
  for (const [spread, sample] of [
    [
      capped(set, 3),
      [
        ['web-mxfbs', 'a', '200'],
        ['web-g6t99', 'a', '200'],
        ['web-6m2xr', 'a', '200'],
        ['web-x7k2f', 'b', '100'],
        ['web-x7k2g', 'b', '100'],
        ['web-x7k2h', 'b', '100'],
      ],
    ],
    [
      even(set),
      [
        ['web-mxfbs', 'a', '1000000000'],
        ['web-5s8lz', 'b', '999999999'],
        ['web-6m2xr', 'a', '999999998'],
        ['web-497t4', 'b', '999999997'],
        ['web-g6t99', 'a', '999999996'],
        ['web-6z6jx', 'b', '999999995'],
      ],
    ],
  ]) {
    const pods = sample.map(([name, subset, cost]) =>
      k.pod(name, set, {
        meta: { annotations: { [k.PLACEMENT]: JSON.stringify({ name: 'zones', subset }), [COST]: cost } },
      }),
    );
    for (const [index, [, subset, cost]] of sample.entries()) {
      const others = pods.toSpliced(index, 1);
      const storm = k.range(10).map((uid) => admitted(set, spread, others, Date.parse(k.NOW), `${uid}`));
      for (const pod of storm)
        assert.deepEqual(
          [k.subsetOf(pod), pod.metadata.annotations[COST], pod.metadata.name],
          [subset, cost, storm[0].metadata.name],
        );
    }
  }
});
