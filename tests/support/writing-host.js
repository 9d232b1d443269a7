import { answer, ok } from './module.js';
import * as k from './objects.js';
import { History, Timeline } from './random.js';

const [LAG, STEP, SKEW] = [1500, 600, 200];

/** An API server with one or more stored objects, several webhook replicas, and one reconciler. */
export class Cluster {
  nodes = [];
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
      owners: [this.owner].flat(),
      nodes: this.nodes,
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
