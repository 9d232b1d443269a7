// Hosts that write, under any interleaving of admissions, commits, conflicts, reconciles, cache lag, expiry,
// crashes and later denials. Commit, lag and clock skew together stay under half a reservation's life.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patched } from '../support/cases.js';
import { answer, ok } from '../support/module.js';
import * as k from '../support/objects.js';
import { History, seeded, seeds, Timeline } from '../support/random.js';

const [LAG, STEP, SKEW] = [1500, 600, 200];

/** An API server with one or more stored objects, several webhook replicas, and one reconciler. */
class Cluster {
  timeline = new Timeline();
  conflicts = 0;

  constructor(random, owner, slot, objects, pods) {
    Object.assign(this, {
      random,
      owner,
      slot,
      pods: new History(this.timeline, pods),
      objects: new History(this.timeline, objects),
    });
    let seenUpTo = -Infinity;
    const reconcile = () => {
      seenUpTo = Math.max(seenUpTo, this.lagged());
      const { effects } = ok('reconcile', {
        context: this.context(this.objects.asOf(this.lagged()), this.pods.asOf(seenUpTo)),
      });
      this.soon(() => effects.filter(({ action }) => action === 'setStatus').forEach((effect) => this.commit(effect)));
      // Sometimes the reconciler has crashed, and is away for longer than any reservation lasts.
      this.timeline.after(random.chance(0.05) ? 35_000 : random.int(50, 2500), reconcile);
    };
    this.timeline.after(random.int(0, 4000), reconcile);
  }

  lagged = () => this.timeline.now - this.random.int(0, LAG);
  soon = (action) => this.timeline.after(this.random.int(0, STEP), action);

  context(objects, pods) {
    return k.context({
      now: k.iso(this.timeline.now + this.random.int(-SKEW, SKEW)),
      owners: [this.owner],
      [this.slot]: objects,
      pods,
    });
  }

  commit({ target, status }) {
    const stored = this.objects.items.find(({ metadata }) => metadata.name === target.name);
    if (stored.metadata.resourceVersion !== target.resourceVersion) return !++this.conflicts;
    const metadata = { ...stored.metadata, resourceVersion: `${Number(target.resourceVersion) + 1}` };
    this.objects.items = this.objects.items.map((object) =>
      object === stored ? { ...stored, metadata, status } : object,
    );
    return true;
  }

  /** Spends the stored status, lists afresh if that is not current, and calls again on a conflict. */
  admit(request, pod, carryOut, objects = this.objects.asOf(this.lagged()), tries = 0) {
    const context = { ...this.context(objects), pod };
    const decision =
      answer('admit', { request, context }).ok ??
      ok('admit', { request, context: { ...context, pods: this.pods.items } });
    this.soon(() => {
      for (const effect of decision.effects) {
        if (this.random.chance(0.05)) return;
        if (!this.commit(effect)) return tries === 0 && this.admit(request, pod, carryOut, this.objects.items, 1);
      }
      if (decision.allowed && !this.random.chance(0.05)) this.soon(() => carryOut(decision, this.random.chance(0.2)));
    });
  }

  replace(name, next) {
    this.pods.items = [...this.pods.items.filter(({ metadata }) => metadata.name !== name), ...(next ? [next] : [])];
  }

  every(low, high, action) {
    this.timeline.after(this.random.int(low, high), () => {
      action();
      this.every(low, high, action);
    });
  }
}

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
