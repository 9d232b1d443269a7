// Whatever `drain` or `rollout` plans with certainty, `simulate` then does.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import * as core from 'podballast';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';
import { seeded, seeds } from '../support/random.js';
import { simulation } from '../support/simulation.js';

const ZONE = 'topology.kubernetes.io/zone';
const idOf = ({ namespace, name }) => `${namespace}/${name}`;

/** One workload of any kind with its pods, and perhaps a budget and a spread. */
function addWorkload(slots, name, isPartial, { int, pick, chance }) {
  // A spread asks for the owners of every pod beside it, so an input that lacks one has none.
  const kind = pick([
    'Deployment',
    'Deployment',
    'StatefulSet',
    'CloneSet',
    'Rollout',
    'Job',
    isPartial ? 'Absent' : 'StatefulSet',
  ]);
  const [replicas, labelSelector] = [int(1, 4), { matchLabels: { app: name } }];
  const apart = [{ labelSelector, topologyKey: 'host' }];
  const spec = {
    containers: [{ name: 'app', image: 'app:1', resources: { requests: { cpu: pick([0, 1, 1, 2]) } } }],
    affinity: chance(0.15) ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } : undefined,
    nodeSelector: chance(0.1) ? { [ZONE]: 'a' } : undefined,
  };
  const template = kind === 'Rollout' ? undefined : { metadata: { labels: { app: name } }, spec };
  const more = { template, podManagementPolicy: pick(['OrderedReady', 'Parallel']) };
  if (kind === 'CloneSet' && chance(0.5)) more.updateStrategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
  const top = k.workload(kind === 'Absent' ? 'ReplicaSet' : kind, name, replicas, { spec: more });
  const owner =
    kind === 'Deployment' ? k.workload('ReplicaSet', `${name}-a`, replicas, { owner: top, spec: more }) : top;
  if (kind !== 'Absent') slots.owners.push(...new Set([top, owner]));
  const labels = { 'controller-revision-hash': `${name}-initial` };
  const pods = k.podsOf(owner, replicas, () => ({
    node: pick(slots.nodes).metadata.name,
    ready: chance(0.93),
    spec,
    labels,
  }));
  for (const { status } of pods.filter((pod) => !k.isReady(pod) && chance(0.4)))
    status.containerStatuses = [{ name: 'app', state: { waiting: { reason: 'CrashLoopBackOff' } } }];
  slots.pods.push(...pods);
  if (kind === 'Absent' || kind === 'Job') return;
  const limit = pick([{ maxUnavailable: 1 }, { maxUnavailable: '50%' }, { minAvailable: 1 }, { maxUnavailable: 0 }]);
  const guard = { ...k.byApp(name), ...limit };
  const surge = { surge: String(chance(0.4)) };
  const byZone = chance(0.3) && { 'one-at-a-time': ZONE };
  if (chance(0.5)) slots.budgets.push(k.disruptionBudget(name, guard, k.options(surge)));
  if (chance(0.4)) slots.budgets.push(k.budget(name, guard, k.options({ ...surge, ...byZone })));
  if (kind === 'Deployment' && chance(0.3) && !isPartial) {
    const inZone = (zone) => ({ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] });
    const subsets = [{ name: 'a', maxReplicas: int(1, 2), requiredNodeSelectorTerm: inZone('a') }, { name: 'rest' }];
    const adaptive = { type: 'Adaptive', adaptive: { rescheduleCriticalSeconds: 30 } };
    slots.spreads.push(
      k.spread(name, { targetRef: k.refTo(top), subsets, scheduleStrategy: pick([undefined, adaptive]) }),
    );
  }
}

function generatedDrain(seed) {
  const random = seeded(seed);
  const { int, chance } = random;
  const nodes = k.range(int(2, 5)).map((i) => ({
    ...k.node(`node-${i}`, {}, { [ZONE]: 'abc'[i % 3], host: `node-${i}` }),
    status: {
      allocatable: { cpu: int(3, 12), pods: 110 },
      conditions: [{ type: 'Ready', status: chance(0.95) ? 'True' : 'Unknown' }],
    },
  }));
  const slots = { nodes, pods: [], owners: [], budgets: [], spreads: [], revisions: [], claims: [] };
  const isPartial = chance(0.3);
  for (const index of k.range(int(1, 4))) addWorkload(slots, `app${index}`, isPartial, random);
  const names = chance(0.7) ? ['node-0'] : ['node-0', 'node-1'];
  return { nodes: names, options: { lost: chance(0.15) }, context: k.context(slots) };
}

/** Plays the plan's waves as the playground does, and then goes on trying. Returns the plan's outcome. */
function checkDrain({ nodes, options, context: given }, where) {
  const act = simulation(given);
  const { context, overview: before } = act('look');
  const plan = core.drain({ nodes, options, context });
  where = `${where}: ${plan.message}`;
  const isSure = plan.outcome !== 'Depends' && plan.stranded.every(({ certain }) => certain);
  if (!isSure) return 'Depends';

  const uidsOn = ({ pods }) => pods.filter(({ spec }) => nodes.includes(spec.nodeName)).map(({ metadata }) => metadata);
  const staying = plan.skipped.map(idOf);
  const leaving = uidsOn(context).filter((pod) => !staying.includes(idOf(pod)));
  const left = ({ context }) =>
    uidsOn(context).filter((pod) => leaving.some(({ uid, name }) => uid === pod.uid && name === pod.name));
  if (options?.lost) act('lose', { nodes });
  for (const wave of options?.lost ? [] : plan.waves) {
    const [surging, others] = [wave.filter(({ surges }) => surges), wave.filter(({ surges }) => !surges)];
    act('wait');
    act('drainNodes', { nodes, pods: surging.map(idOf) });
    act('wait');
    const { events } = act('drainNodes', { nodes, pods: others.map(idOf) });
    const refusals = events.filter(({ decision }) => decision?.allowed === false);
    if (plan.outcome === 'Finishes')
      assert.deepEqual(
        refusals.map(({ message }) => message),
        [],
        where,
      );
  }
  let end = act('wait');
  for (let tries = left(end).length; tries > 0 && plan.outcome !== 'Finishes'; tries--) {
    act('drainNodes', { nodes, pods: left(end).map(idOf) });
    end = act('wait');
  }
  assert.equal(left(end).length === 0, plan.outcome === 'Finishes', where);

  const isShort = ({ available }, index) => available < before.workloads[index].available;
  const short = end.overview.workloads.filter(isShort).map(({ reference }) => reference.name);
  const stranded = plan.stranded.map(({ workload }) => workload.name);
  assert.deepEqual(
    short.filter((name) => !stranded.includes(name)),
    [],
    where,
  );
  for (const name of plan.outcome === 'Finishes' ? stranded : []) {
    const workload = end.overview.workloads.find(({ reference }) => reference.name === name);
    assert.ok(!workload || workload.available < workload.replicas, `${where}: ${name}`);
  }
  return plan.outcome;
}

test('a simulated drain or loss ends as its plan is sure that it will', () => {
  const outcomes = seeds(400).map((seed) => checkDrain(generatedDrain(seed), `seed ${seed}`));
  for (const outcome of ['Finishes', 'Waits', 'Never'])
    assert.ok(outcomes.filter((one) => one === outcome).length > 0.03 * outcomes.length, outcome);
});

test('so do the drains that were recorded on a real control plane', () => {
  const lines = String(gunzipSync(readFileSync(`${root}tests/drains/real.jsonl.gz`)))
    .trim()
    .split('\n');
  const outcomes = lines.map(JSON.parse).map(({ name, input }) => checkDrain(input, name));
  assert.ok(outcomes.filter((outcome) => outcome !== 'Depends').length > lines.length / 2);
});

test('an edit that a plan offers clears its blocker', () => {
  let count = 0;
  for (const seed of seeds(200)) {
    const { nodes, context } = generatedDrain(seed);
    for (const { budget, edits = [] } of core.drain({ nodes, context }).blockers) {
      for (const { message, patches } of edits) {
        const act = simulation(context);
        patches.forEach((patch) => act('patch', patch));
        const { blockers } = core.drain({ nodes, context: act('wait').context });
        const same = blockers.filter((other) => other.budget === budget && other.reason === 'BudgetNeverAllows');
        assert.deepEqual(same, [], `seed ${seed}: ${message}`);
        count++;
      }
    }
  }
  assert.ok(count > 20);
});

function generatedRollout(seed) {
  const { int, pick, chance } = seeded(seed);
  const [replicas, maxSurge] = [int(1, 7), pick([0, 0, 1, 3])];
  const hook = pick([{ labelsHandler: { held: 'true' } }, { finalizersHandler: ['example.com/held'] }]);
  const metadata = { labels: { app: 'web', held: 'true' }, finalizers: ['example.com/held'] };
  const rollingUpdate = {
    maxSurge,
    maxUnavailable: int(maxSurge ? 0 : 1, 3),
    partition: chance(0.3) ? int(0, replicas) : 0,
    podUpdatePolicy: pick(['ReCreate', 'InPlaceIfPossible', 'InPlaceOnly']),
    paused: chance(0.05),
  };
  const spec = {
    minReadySeconds: pick([0, 30]),
    lifecycle: pick([undefined, undefined, { preDelete: hook }, { inPlaceUpdate: hook }, { preNormal: hook }]),
    scaleStrategy: { podsToDelete: chance(0.2) ? ['web-0'] : [] },
    updateStrategy: { rollingUpdate },
  };
  const given = k
    .range(Math.max(0, replicas + pick([0, 0, 0, -2, 2])))
    .map(() => ({ ready: chance(0.92), labels: metadata.labels, meta: { finalizers: metadata.finalizers } }));
  const input = k.cloneSetRollout(replicas, spec, given);
  const { cloneSet, currentRevision, updateRevision, context } = input;
  cloneSet.status = { currentRevision, updateRevision };
  for (const holder of [cloneSet, ...context.revisions.map(({ data }) => data)])
    holder.spec.template.metadata = metadata;
  Object.assign(context, { owners: [cloneSet], nodes: [k.node('node-0')] });
  if (chance(0.3)) context.budgets = [k.budget('guard', { ...k.byApp('web'), maxUnavailable: int(1, 2) })];
  return input;
}

/** What a pass does. A plan cannot know the names of the pods that it makes. */
function summary({ create, delete: deleted, update, lifecycle }) {
  const named = (name) => (/^web-\d$/.test(name) ? name : 'new');
  return [
    ...create.map(({ revision }) => `create at ${revision}`),
    ...deleted.map((name) => `delete ${named(name)}`),
    ...update.map(({ name, how }) => `${how} ${named(name)}`),
    ...lifecycle.map(({ name, state }) => `${state} ${named(name)}`),
  ].sort();
}

test('a simulated rollout makes the passes of its play, in order', () => {
  let played = 0;
  const all = seeds(400);
  for (const seed of all) {
    const input = generatedRollout(seed);
    const { play, ...next } = core.rollout({ ...input, play: true });
    const [act, workload] = [simulation(input.context), k.refTo(input.cloneSet)];
    const isPlayed = play.batches.every((planned, index) => {
      if (index > 0 || summary(next).length === 0) act('wait', { workload });
      const { batch, events } = act('rollout', { workload });
      assert.deepEqual(summary(batch), summary(planned), `seed ${seed}, pass ${index}`);
      // A play says that it takes deletions to be admitted.
      return events.every(({ decision }) => decision?.allowed !== false);
    });
    if (!isPlayed) continue;
    act('wait', { workload });
    const { batch } = act('rollout', { workload });
    const isStuck = batch.holds.some(({ step }) => step !== 'partition');
    assert.deepEqual([summary(batch), isStuck], [[], play.outcome === 'Stuck'], `seed ${seed}`);
    played++;
  }
  assert.ok(played > 0.85 * all.length);
});
