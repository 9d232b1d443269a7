// Hosts that write, under any interleaving of admissions, commits, conflicts, reconciles, cache lag, expiry,
// crashes and later denials. Commit, lag and clock skew together stay under half a reservation's life.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patched } from '../support/cases.js';
import * as k from '../support/objects.js';
import { seeded, seeds } from '../support/random.js';
import { Cluster } from '../support/writing-host.js';

test('no interleaving exceeds a budget', () => {
  const totals = { disruptions: 0, conflicts: 0, atLimit: 0 };
  for (const seed of seeds(150)) {
    const random = seeded(seed);
    const set = k.workload('ReplicaSet', 'web', random.int(3, 9));
    const limits = k.range(random.int(1, 2)).map(() => random.int(1, 3));
    const budgets = limits.map((maxUnavailable, i) =>
      k.budget(`guard-${i}`, { ...(i ? k.byApp('web') : { targetRef: k.refTo(set) }), maxUnavailable }),
    );
    const cluster = new Cluster(random, set, 'budgets', budgets, k.podsOf(set));
    const current = (name) => cluster.pods.items.find(({ metadata }) => metadata.name === name);
    let serial = 100;

    cluster.every(0, 700, () => {
      // No pod turns ready during its own disruption, so requests are made for ready pods.
      const pod = random.pick(cluster.pods.items.filter(k.isReady));
      if (!pod) return;
      const next = { ...pod, spec: { ...pod.spec, containers: [{ name: 'app', image: `app:${serial++}` }] } };
      const request = random.pick([k.eviction(pod), k.deletion(pod), k.update(pod, next)]);
      cluster.admit(request, pod, (_, isDeniedLater) => {
        if (isDeniedLater || current(pod.metadata.name) !== pod) return;
        totals.disruptions++;
        const successor = k.withReady(request.operation === 'UPDATE' ? next : k.pod(`web-${serial++}`, set), false);
        cluster.replace(pod.metadata.name, successor);
        cluster.timeline.after(random.int(5000, 30_000), () =>
          cluster.replace(successor.metadata.name, k.withReady(successor, true)),
        );
      });
    });
    cluster.timeline.run(120_000, () => {
      const down = set.spec.replicas - cluster.pods.items.filter(k.isReady).length;
      assert.ok(down <= Math.min(...limits), `seed ${seed}: ${down} pods are down under limits of ${limits}`);
      totals.atLimit += down === Math.min(...limits);
    });
    totals.conflicts += cluster.conflicts;
  }
  assert.ok(
    Object.values(totals).every((count) => count > 300),
    `the runs must exercise the rule: ${JSON.stringify(totals)}`,
  );
});

test('no interleaving overfills a subset', () => {
  const totals = { placements: 0, conflicts: 0, atCap: 0 };
  for (const seed of seeds(100)) {
    const random = seeded(seed);
    const set = k.workload('ReplicaSet', 'web', 10);
    const subsets = [
      { name: 'a', maxReplicas: random.int(1, 3) },
      { name: 'b', maxReplicas: random.int(1, 3) },
      { name: 'c' },
    ];
    const cluster = new Cluster(random, set, 'spreads', [k.spread('zones', { targetRef: k.refTo(set), subsets })], []);
    // A place is free from the moment its pod's deletion is admitted, even if something else then denies that.
    const released = new Set();
    let serial = 0;

    cluster.every(0, 1200, () => {
      if (cluster.pods.items.length > 12) return;
      const [name, object] = [`web-${serial++}`, k.newPod(set, { 'pod-template-hash': random.pick(['old', 'new']) })];
      if (random.chance(0.5)) object.metadata.name = name;
      cluster.admit(k.creation(object, { uid: `request-${name}` }), undefined, ({ patch }, isDeniedLater) => {
        if (isDeniedLater) return;
        const pod = patched(object, patch);
        totals.placements += k.subsetOf(pod) !== 'c';
        cluster.replace(name, { ...pod, metadata: { ...pod.metadata, name } });
      });
    });
    cluster.every(0, 1500, () => {
      const pod = random.pick(cluster.pods.items);
      if (!pod) return;
      released.add(pod.metadata.name);
      cluster.admit(k.deletion(pod), pod, (_, isDeniedLater) => isDeniedLater || cluster.replace(pod.metadata.name));
    });
    cluster.timeline.run(120_000, () => {
      for (const { name, maxReplicas } of subsets.slice(0, 2)) {
        for (const revision of ['old', 'new']) {
          const holds = (pod) =>
            k.subsetOf(pod) === name &&
            pod.metadata.labels['pod-template-hash'] === revision &&
            !released.has(pod.metadata.name);
          const count = cluster.pods.items.filter(holds).length;
          assert.ok(
            count <= maxReplicas,
            `seed ${seed}: subset ${name} has ${count} pods, and a cap of ${maxReplicas}`,
          );
          totals.atCap += count === maxReplicas;
        }
      }
    });
    totals.conflicts += cluster.conflicts;
  }
  assert.ok(
    Object.values(totals).every((count) => count > 300),
    `the runs must exercise the rule: ${JSON.stringify(totals)}`,
  );
});

test('no interleaving takes too many pods of a group, pods of two zones, or an unready pod of an unmet budget', () => {
  const totals = { disruptions: 0, unready: 0, conflicts: 0 };
  for (const seed of seeds(100)) {
    const random = seeded(seed);
    const sets = k.range(random.int(1, 3)).map((i) => k.workload('StatefulSet', `db${i}`, 6));
    const [per, isZoned, unready] = [
      random.pick(['owner', 'label:app']),
      random.chance(0.5),
      random.pick(['IfBudgetMet', 'Charge']),
    ];
    const options = k.options({
      'budget-per': per,
      'unready-pods': unready,
      ...(isZoned && { 'one-at-a-time': 'zone' }),
    });
    const limit = random.int(1, 3);
    const selector = { matchExpressions: [{ key: 'app', operator: 'Exists' }] };
    // One pod too many is down for good in the last set, if there are several.
    const isCutOff = (set, i) => set > 0 && set === sets.length - 1 && i <= limit;
    const pods = sets.flatMap((owner, set) =>
      k.podsOf(owner, 6, (i) => ({ node: `node-${i % 3}`, ready: !isCutOff(set, i) })),
    );
    const cluster = new Cluster(
      random,
      sets,
      'budgets',
      [k.budget('all', { selector, maxUnavailable: limit }, options)],
      pods,
    );
    cluster.nodes = k.range(3).map((i) => k.node(`node-${i}`, {}, { zone: 'abc'[i] }));
    const cutOff = pods.filter((pod) => !k.isReady(pod));
    let serial = 0;

    cluster.every(0, 700, () => {
      const pod = random.pick(cluster.pods.items.filter((pod) => k.isReady(pod) || cutOff.includes(pod)));
      totals.unready += cutOff.includes(pod);
      cluster.admit(random.pick([k.eviction, k.deletion])(pod), pod, (_, isDeniedLater) => {
        assert.ok(!cutOff.includes(pod), `seed ${seed}: an unready pod went`);
        if (isDeniedLater || !cluster.pods.items.includes(pod)) return;
        totals.disruptions++;
        const successor = { ...k.withReady(pod, false), metadata: { ...pod.metadata, name: `next-${serial++}` } };
        cluster.replace(pod.metadata.name, successor);
        cluster.timeline.after(random.int(5000, 30_000), () =>
          cluster.replace(successor.metadata.name, k.withReady(successor, true)),
        );
      });
    });
    cluster.timeline.run(90_000, () => {
      for (const { metadata } of cutOff.length > 0 ? sets.slice(0, -1) : sets) {
        const down = cluster.pods.items.filter((pod) => pod.metadata.labels.app === metadata.name && !k.isReady(pod));
        assert.ok(down.length <= limit, `seed ${seed}: ${down.length} pods of ${metadata.name} are down`);
        assert.ok(
          !isZoned || new Set(down.map(({ spec }) => spec.nodeName)).size <= 1,
          `seed ${seed}: two zones are down`,
        );
      }
    });
    totals.conflicts += cluster.conflicts;
  }
  assert.ok(
    Object.values(totals).every((count) => count > 100),
    `the runs must exercise the rule: ${JSON.stringify(totals)}`,
  );
});
