// Hosts that cannot write. Lists lag by up to 1 s and differ between requests, a decision is committed within 1 s,
// and clocks agree within 0.5 s.
import assert from 'node:assert/strict';
import { test } from 'node:test';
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

/** Cordons a pool with one pod on each node, and drains the nodes in a random order. Returns the longest wait. */
function upgrade(seed, size) {
  const [random, timeline] = [seeded(seed), new Timeline()];
  const pool = k.workload('ReplicaSet', 'web', size);
  const nodes = k.range(size).map((i) => k.cordoned(`node-${i}`, '2026-06-01T11:00:00Z'));
  const pods = new History(
    timeline,
    k.podsOf(pool, size, (i) => ({ node: `node-${i}` })),
  );
  const budgets = [k.budget('guard', { targetRef: k.refTo(pool), maxUnavailable: 1 })];
  const [left, waits] = [random.shuffled(k.range(size)), []];
  const evict = (since) => {
    const [pod, node] = [pods.items[left[0]], nodes[left[0]]];
    const now = k.iso(timeline.now + random.int(-250, 250));
    const lagging = pods.asOf(timeline.now - random.int(0, 1000));
    const context = k.context({
      now,
      pod,
      node,
      pods: lagging,
      nodes: random.shuffled(nodes),
      owners: [pool],
      budgets,
    });
    if (!ok('admit', { request: k.eviction(pod), context, settings }).allowed)
      return timeline.after(5000 + random.int(0, 300), () => evict(since));
    waits.push(timeline.now - since);
    pods.items = pods.items.with(left.shift(), k.pod(`${pod.metadata.name}-next`, pool, { node: 'spare' }));
    if (left.length > 0) timeline.after(random.int(1000, 20_000), () => evict(timeline.now));
  };
  timeline.after(random.int(0, 100_000), () => evict(timeline.now));
  timeline.run(4 * 3600_000);
  assert.equal(waits.length, size, `seed ${seed}`);
  return Math.max(...waits);
}

test('in a pool that is cordoned whole and drained node by node, none waits longer than a round of 8.3 s a node', () => {
  for (const seed of seeds(40)) {
    const size = [2, 5, 12, 12][seed % 4];
    const longest = upgrade(seed, size);
    assert.ok(longest <= size * 8300, `seed ${seed}: ${longest} ms among ${size} nodes`);
  }
});
