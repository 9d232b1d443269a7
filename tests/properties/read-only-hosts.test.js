// Hosts that cannot write. Lists lag by up to 1 s and differ between requests, a decision is committed within 1 s,
// and clocks agree within 0.5 s.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patched } from '../support/cases.js';
import { ok } from '../support/module.js';
import * as k from '../support/objects.js';
import { History, seeded, seeds, Timeline } from '../support/random.js';

const settings = { readOnly: true };
const seconds = (millis) => k.iso(millis - (millis % 1000));

const zoneOf = (nodeName) => `zone-${nodeName.at(-1) % 3}`;
const inZone = (node) => ({ ...node, metadata: { ...node.metadata, labels: { zone: zoneOf(node.metadata.name) } } });

/** Drains some nodes as kubectl does. Returns whether the budget was ever broken, and how many pods never left. */
function drain(seed, { takesTurns, options = {} }) {
  const [random, timeline] = [seeded(seed), new Timeline()];
  timeline.now += random.int(0, 9000);
  const [set, limit] = [k.workload('ReplicaSet', 'web', random.int(4, 14)), random.int(1, 3)];
  const names = k.range(random.int(1, 5)).map((i) => `node-${i}`);
  const pods = new History(
    timeline,
    k.podsOf(set, undefined, (i) => ({ node: random.pick(names), labels: { shard: `${i % 2}` } })),
  );
  const nodes = new History(
    timeline,
    [...names, ...names.map((name) => `spare-${name}`)].map((name) => inZone(k.node(name))),
  );
  const budgets = [k.budget('guard', { targetRef: k.refTo(set), maxUnavailable: limit }, k.options(options))];
  const lagging = (history) => history.asOf(timeline.now - random.int(0, 1000));
  const clock = () => timeline.now + random.int(-250, 250);
  const setNode = (node) =>
    (nodes.items = nodes.items.map((other) => (other.metadata.name === node.metadata.name ? inZone(node) : other)));
  const pending = new Set();

  const evict = (pod) => {
    const node = takesTurns
      ? nodes.items.find(({ metadata }) => metadata.name === pod.spec.nodeName)
      : k.node(pod.spec.nodeName);
    const context = k.context({
      now: k.iso(clock()),
      pod,
      node,
      pods: lagging(pods),
      nodes: lagging(nodes),
      owners: [set],
      budgets,
    });
    const { allowed, effects } = ok('admit', { request: k.eviction(pod), context, settings });
    assert.deepEqual(effects, []);
    if (!allowed) return timeline.after(5000 + random.int(0, 300), () => evict(pod));
    timeline.after(random.int(0, 1000), () => {
      const successor = k.pod(`${pod.metadata.name}-next`, set, {
        ready: false,
        node: `spare-${pod.spec.nodeName}`,
        labels: pod.metadata.labels,
      });
      pods.items = [...pods.items.filter((other) => other !== pod), successor];
      pending.delete(pod);
      timeline.after(
        random.int(0, 20_000),
        () => (pods.items = pods.items.map((other) => (other === successor ? k.withReady(other, true) : other))),
      );
    });
  };
  for (const name of names) {
    timeline.after(random.pick([0, random.int(0, 3000), random.int(0, 40_000)]), () => {
      const stamp = seconds(clock());
      const announcement = random.pick([
        () => {
          // The node controller adds the cordon's taint a moment later.
          timeline.after(random.int(0, 1500), () => setNode(k.cordoned(name, seconds(clock()))));
          return k.node(name, { unschedulable: true });
        },
        () =>
          k.node(name, {
            taints: [
              { key: 'ToBeDeletedByClusterAutoscaler', value: `${Date.parse(stamp) / 1000}`, effect: 'NoSchedule' },
            ],
          }),
        () => ({
          ...k.node(name, { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] }),
          metadata: { name, deletionTimestamp: stamp },
        }),
      ]);
      setNode(announcement());
      // Some nodes are cordoned and left alone, and some pods are never evicted.
      const evicted = random.chance(0.2)
        ? []
        : pods.items.filter((pod) => pod.spec.nodeName === name && random.chance(0.9));
      for (const pod of evicted) {
        pending.add(pod);
        timeline.after(random.int(0, 100), () => evict(pod));
      }
    });
  }
  let isOver = false;
  timeline.run(4 * 3600_000, () => {
    for (const shard of options['budget-per'] ? ['0', '1'] : [undefined]) {
      const down = pods.items.filter(
        (pod) => !k.isReady(pod) && [undefined, pod.metadata.labels.shard].includes(shard),
      );
      const zones = new Set(down.map(({ spec }) => zoneOf(spec.nodeName)));
      isOver ||= down.length > limit || (Boolean(options['one-at-a-time']) && zones.size > 1);
    }
  });
  return { isOver, left: pending.size };
}

for (const options of [{ 'budget-per': 'label:shard' }, { 'one-at-a-time': 'zone', 'unready-pods': 'Charge' }]) {
  test(`an announced drain never breaks a budget with ${JSON.stringify(options)}, as it does without turns`, () => {
    for (const seed of seeds(200))
      assert.deepEqual(drain(seed, { takesTurns: true, options }), { isOver: false, left: 0 }, `seed ${seed}`);
    assert.ok(k.range(50).filter((seed) => drain(seed, { takesTurns: false, options }).isOver).length > 10);
  });
}

test('an announced drain never goes over the limit, and always ends', () => {
  for (const seed of seeds(500))
    assert.deepEqual(drain(seed, { takesTurns: true }), { isOver: false, left: 0 }, `seed ${seed}`);
});

test('the same drains go over it without turns, so the simulation can tell', () => {
  assert.ok(k.range(100).filter((seed) => drain(seed, { takesTurns: false }).isOver).length > 30);
});

const set = k.workload('ReplicaSet', 'web', 4);
const four = k.podsOf(set);
const evicting = (node, now, ...natives) => {
  const budgets = [k.budget('guard', { targetRef: k.refTo(set), maxUnavailable: 1 }), ...natives];
  const context = k.context({
    now,
    pod: four[0],
    node,
    pods: four,
    nodes: [node, k.cordoned('node-9', k.NOW)],
    owners: [set],
    budgets,
  });
  return ok('admit', { request: k.eviction(four[0]), context, settings });
};

test('a request from a node that announces no drain passes at once, at any time', () => {
  const tainted = k.node('node-0', { taints: [{ key: 'dedicated', effect: 'NoSchedule' }] });
  for (const second of k.range(18))
    assert.equal(evicting(tainted, k.iso(Date.parse(k.NOW) + second * 1000)).reason, 'WithinBudget');
});

test('a wait says that it is for a turn, and a PodDisruptionBudget at least as strict removes it', () => {
  const node = k.cordoned('node-0', k.NOW);
  const native = (maxUnavailable) => k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable });
  const { code, reason, message } = evicting(node, k.NOW);
  assert.deepEqual([code, reason], [429, 'WaitingForTurn']);
  assert.match(message, /turn.*PodDisruptionBudget beside the budget removes/);
  assert.equal(evicting(node, k.NOW, native(1)).allowed, true);
  assert.equal(evicting(node, k.NOW, native(2)).reason, 'WaitingForTurn');
});

test('claiming places by name never overfills a subset', () => {
  let full = 0;
  for (const seed of seeds(200)) {
    const [random, timeline] = [seeded(seed), new Timeline()];
    const cap = random.int(1, 6);
    const spreads = [
      k.spread('zones', { targetRef: k.refTo(set), subsets: [{ name: 'a', maxReplicas: cap }, { name: 'b' }] }),
    ];
    const pods = new History(timeline, []);
    let serial = 0;
    const create = () => {
      const object = k.newPod(set);
      const context = k.context({ pods: pods.asOf(timeline.now - random.int(0, 1000)), owners: [set], spreads });
      const pod = patched(
        object,
        ok('admit', { request: k.creation(object, { uid: `${seed}-${serial++}` }), context, settings }).patch,
      );
      pod.metadata.name ??= `web-${serial}`;
      timeline.after(random.int(0, 1000), () => {
        // The API server refuses a duplicate, and the controller tries again.
        if (pods.items.some(({ metadata }) => metadata.name === pod.metadata.name)) return create();
        pods.items = [...pods.items, pod];
        timeline.after(random.int(0, 20_000), () => terminate(pod));
      });
    };
    const terminate = (pod) => {
      const going = { ...pod, metadata: { ...pod.metadata, deletionTimestamp: k.NOW } };
      pods.items = pods.items.map((other) => (other === pod ? going : other));
      timeline.after(random.int(0, 3000), () => (pods.items = pods.items.filter((other) => other !== going)));
      create();
    };
    k.range(cap * 2).forEach(create);
    timeline.run(40_000, () => {
      const count = pods.items.filter((pod) => k.subsetOf(pod) === 'a' && !pod.metadata.deletionTimestamp).length;
      assert.ok(count <= cap, `seed ${seed}: ${count} pods under a cap of ${cap}`);
      full += count === cap;
    });
  }
  assert.ok(full > 1000, `subsets were full ${full} times`);
});
