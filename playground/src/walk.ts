// A drain or rollout plan from the core, as steps that each make one move.
import type { Action, Batch, DrainedPod, DrainPlan, Play, Reference, SimulationEvent } from 'podballast';
import { counted, podId, some } from './wording.js';

export interface NodesSubject {
  nodes: string[];
  /** The zone, if they were chosen as one. */
  zone?: string;
  /** They vanish at once, and are not drained. */
  lost?: boolean;
}

export interface RolloutSubject {
  namespace: string;
  workload: Reference;
}

export type Subject = NodesSubject | RolloutSubject;

/** A move that the page offers as a button. */
export interface Offer {
  label: string;
  actions: Action[];
}

export interface Step extends Offer {
  /** What its move should do: the pods that it evicts, or the pass of a rollout in words. */
  expected?: string;
  isRefused?: boolean;
}

export interface Walk {
  subject: Subject;
  title: string;
  tone: 'good' | 'waits' | 'depends' | 'bad';
  badge: string;
  /** The badge once every step is taken. */
  finalBadge?: string;
  message: string;
  obstacles: { message: string; fix?: string }[];
  fixes: Offer[];
  /** What it costs even if it finishes, and what else may surprise. */
  costs: { label: string; message: string }[];
  steps: Step[];
  /** What the picture says on each pod, by its id. */
  marks: Map<string, string>;
  assumptions: string[];
}

/** What one move did. */
export interface Outcome {
  events: SimulationEvent[];
  batch?: Batch | null;
}

const listed = (ids: string[]): string => ids.toSorted().join();

export const nameOf = ({ nodes, zone }: NodesSubject): string => zone || some(nodes);

export function emptyWalk(subject: Subject, message: string): Walk {
  const title =
    'nodes' in subject
      ? `${subject.lost ? 'Loss' : 'Drain'} of ${nameOf(subject)}`
      : `Rollout of ${subject.workload.name}`;
  const lists = { obstacles: [], fixes: [], costs: [], steps: [], assumptions: [] };
  return { subject, title, tone: 'depends', badge: 'No plan', message, marks: new Map(), ...lists };
}

function drainSteps({ nodes, lost }: NodesSubject, { waves, blockers, outcome }: DrainPlan): Step[] {
  const wait: Action = { type: 'wait' };
  const last = { label: 'Wait for the replacements', actions: [wait] };
  if (lost) return [{ label: `Lose ${counted(nodes.length, 'node')}`, actions: [{ type: 'lose', nodes }] }, last];
  // Stepping through a part of a cluster would show a drain that the plan does not vouch for.
  if (blockers.some(({ reason, pods }) => reason === 'InputIncomplete' && pods.length === 0)) return [];
  const evict = (pods: DrainedPod[]): Action[] => [wait, { type: 'drainNodes', nodes, pods: pods.map(podId) }];
  const names = (pods: DrainedPod[]): string => some(pods.map(({ name }) => name));
  const steps = waves.flatMap((wave, index): Step[] => {
    const { surging = [], others = [] } = Object.groupBy(wave, ({ surges }) => (surges ? 'surging' : 'others'));
    const surge = {
      label: `Ask to evict ${names(surging)}: a replacement starts first`,
      actions: evict(surging),
      expected: '',
    };
    const label = `Wave ${index + 1}: evict ${names(wave)}`;
    return [
      ...(surging.length > 0 ? [surge] : []),
      { label, actions: evict(others), expected: listed(wave.map(podId)) },
    ];
  });
  const evicted = new Set(waves.flat().map(podId));
  const held = blockers.flatMap(({ pods }) => pods).filter((pod) => !evicted.has(podId(pod)));
  if (held.length > 0) {
    const label = `Try ${names(held)}, which ${outcome === 'Depends' ? 'may be' : 'is'} refused`;
    return [...steps, { label, actions: evict(held), expected: '', isRefused: true }];
  }
  if (steps.length === 0) return [{ label: `Cordon ${some(nodes)}`, actions: evict([]) }];
  return evicted.size > waves.flat().filter(({ surges }) => surges).length ? [...steps, last] : steps;
}

function drainFixes({ nodes }: NodesSubject, { blockers, spareNodes }: DrainPlan): Offer[] {
  const edits = new Map(blockers.flatMap(({ edits = [] }) => edits).map((edit) => [JSON.stringify(edit), edit]));
  const offers = [...edits.values()].map(({ message, patches }) => ({
    label: message,
    actions: patches.map((patch): Action => ({ type: 'patch', ...patch })),
  }));
  if (spareNodes) {
    const likes = Array.from({ length: spareNodes }, (_, index) => nodes[index % nodes.length] as string);
    offers.push({ label: `add ${counted(spareNodes, 'spare node')}`, actions: [{ type: 'addNodes', nodes: likes }] });
  }
  return offers.map(({ label, actions }) => ({ label, actions: [...actions, { type: 'wait' }] }));
}

const DRAIN_OUTCOMES = {
  Finishes: { tone: 'good', badge: 'Will finish', finalBadge: '✓ Finished' },
  Waits: { tone: 'waits', badge: '… Waits' },
  Depends: { tone: 'depends', badge: '? Depends' },
  Never: { tone: 'bad', badge: '✕ Blocked' },
} as const;

export function drainWalk(subject: NodesSubject, plan: DrainPlan): Walk {
  const { outcome, waves, blockers, stranded, downtime, notes, skipped, assumptions } = plan;
  const isHarmful = stranded.length + downtime.length > 0;
  const loss = isHarmful
    ? ({ tone: 'bad', badge: '✕ Does harm' } as const)
    : ({ tone: 'good', badge: 'Survived' } as const);
  const marked = (pods: DrainedPod[], mark: string): [string, string][] => pods.map((pod) => [podId(pod), mark]);
  return {
    ...emptyWalk(subject, plan.message),
    ...(subject.lost && outcome === 'Finishes' ? loss : DRAIN_OUTCOMES[outcome]),
    ...(!subject.lost && outcome === 'Finishes' && isHarmful && { tone: 'waits' }),
    obstacles: blockers.map(({ message, fix }) => ({ message, fix })),
    fixes: drainFixes(subject, plan),
    costs: [
      ...stranded.map(({ certain, message }) => ({ label: certain ? 'Stranded' : 'May be stranded', message })),
      ...downtime.map(({ message }) => ({ label: 'Downtime', message })),
      ...notes.map(({ message }) => ({ label: 'Note', message })),
    ],
    steps: drainSteps(subject, plan),
    marks: new Map([
      ...marked(subject.lost ? [] : skipped, 'stays'),
      ...blockers.flatMap(({ pods }) => marked(pods, 'held')),
      ...waves.flatMap((wave, index) => marked(wave, subject.lost ? 'lost' : `wave ${index + 1}`)),
    ]),
    assumptions,
  };
}

/** A plan cannot know the names of the pods that it makes, so `isKnown` says which may be named. */
function describe(batch: Batch, isKnown: (name: string) => boolean): string {
  const named = (verb: string, pods: { name: string }[], end = ''): string[] => {
    const known = pods.map(({ name }) => name).filter(isKnown);
    const fresh = pods.length > known.length ? [counted(pods.length - known.length, 'new pod')] : [];
    return pods.length > 0 ? [`${verb} ${some([...known, ...fresh])}${end}`] : [];
  };
  const { create, update, lifecycle, deleteClaims } = batch;
  const parts = [
    ...[...Map.groupBy(create, ({ revision }) => revision)].map(
      ([revision, pods]) => `Create ${counted(pods.length, 'pod')} at ${revision}`,
    ),
    ...named(
      'Delete',
      batch.delete.map((name) => ({ name })),
    ),
    ...named(
      'Update',
      update.filter(({ how }) => how === 'InPlace'),
      ' in place',
    ),
    ...named(
      'Mark',
      update.filter(({ how }) => how === 'Recreate'),
      ' to be recreated',
    ),
    ...[...Map.groupBy(lifecycle, ({ state }) => state)].flatMap(([state, pods]) =>
      named('Move', pods, ` to ${state}`),
    ),
  ];
  return parts.join('; ') || (deleteClaims.length > 0 ? `Delete ${counted(deleteClaims.length, 'claim')}` : '');
}

const ROLLOUT_OUTCOMES = {
  Complete: DRAIN_OUTCOMES.Finishes,
  Unfinished: DRAIN_OUTCOMES.Waits,
  Stuck: DRAIN_OUTCOMES.Never,
} as const;

/** `next` is the pass that the controller would make at once, and `pods` are the ids of those that it has now. */
export function rolloutWalk(subject: RolloutSubject, next: Batch, play: Play, pods: string[]): Walk {
  const wait: Action = { type: 'wait', ...subject };
  const pass: Action = { type: 'rollout', ...subject };
  const walk = { ...emptyWalk(subject, play.message), marks: new Map(pods.map((id) => [id, ''])) };
  const steps = play.batches.map((batch, index) => {
    const label = describe(batch, knownTo(walk));
    return { label, expected: label, actions: index === 0 && describe(next, knownTo(walk)) ? [pass] : [wait, pass] };
  });
  return {
    ...walk,
    ...ROLLOUT_OUTCOMES[play.outcome],
    obstacles: play.holds.filter(({ message }) => !play.message.includes(message)),
    steps: steps.length > 0 ? [...steps, { label: 'The last new pods turn ready', actions: [wait] }] : [],
    assumptions: play.assumptions,
  };
}

const knownTo =
  ({ subject, marks }: Walk) =>
  (name: string): boolean =>
    'namespace' in subject && marks.has(podId({ namespace: subject.namespace, name }));

/** Why the step's move did not do what its label says, if it did not. */
export function deviation(walk: Walk, { expected, isRefused }: Step, { events, batch }: Outcome): string | undefined {
  if (expected === undefined) return undefined;
  const refusal = events.find(
    ({ decision }) => decision?.allowed === false && decision.reason !== 'WaitingForReplacement',
  )?.message;
  if (batch) return refusal ?? (describe(batch, knownTo(walk)) === expected ? undefined : batch.message);
  const requests = events.filter(({ decision }) => decision?.allowed).map(({ request }) => request);
  const evictions = (requests as { subResource?: string; namespace: string; name: string }[]).filter(
    ({ subResource }) => subResource === 'eviction',
  );
  if (listed(evictions.map(podId)) === expected) return isRefused ? undefined : refusal;
  return expected ? (refusal ?? events.at(-1)?.message) : `${some(evictions.map(({ name }) => name))} could leave here`;
}
