// A drain or rollout plan from the core, as steps that each make one move.
import type { Action, Batch, DrainPlan, Play, Reference } from 'podballast';

/** What a walk is about: a node's drain, or a CloneSet's rollout. */
export type Subject = { node: string } | { namespace: string; workload: Reference };

export interface Walk {
  subject: Subject;
  title: string;
  outcome: 'good' | 'waits' | 'depends' | 'bad';
  message: string;
  obstacles: { message: string; fix?: string }[];
  /** What it costs even if it finishes, and what else may surprise. */
  costs: { label: string; message: string }[];
  steps: { label: string; actions: Action[] }[];
  assumptions: string[];
  /** How many moves had been made before its first step. */
  from: number;
}

const start: Action = { type: 'start' };
const some = (names: string[]): string =>
  names.slice(0, 4).join(', ') + (names.length > 4 ? ` and ${names.length - 4} more` : '');

/** Between two steps, the pods that the first one started turn ready. */
function steps(labels: string[], action: Action): Walk['steps'] {
  const moving = labels.map((label, index) => ({ label, actions: index === 0 ? [action] : [start, action] }));
  return [...moving, { label: 'The last new pods turn ready', actions: [start] }];
}

export function drainWalk(name: string, plan: DrainPlan, from: number): Walk {
  const labels = plan.waves.map((wave) => `Evict ${some(wave.map((pod) => pod.name))}`);
  if (plan.blockers.length > 0)
    labels.push(`Try the rest, which ${plan.outcome === 'Depends' ? 'may be' : 'is'} refused`);
  const all = steps(labels.length > 0 ? labels : ['Cordon the node'], { type: 'drain', name });
  return {
    subject: { node: name },
    title: `Drain of ${name}`,
    outcome: ({ Finishes: 'good', Waits: 'waits', Depends: 'depends', Never: 'bad' } as const)[plan.outcome],
    message: plan.message,
    obstacles: plan.blockers,
    costs: [
      ...plan.stranded.map(({ certain, message }) => ({ label: certain ? 'Stranded' : 'May be stranded', message })),
      ...plan.downtime.map(({ message }) => ({ label: 'Downtime', message })),
      ...plan.notes.map(({ message }) => ({ label: 'Note', message })),
    ],
    steps: plan.blockers.length > 0 || labels.length === 0 ? all.slice(0, -1) : all,
    assumptions: plan.assumptions,
    from,
  };
}

function describe({ create, delete: deleted, update, lifecycle, message }: Batch): string {
  const named = (verb: string, names: string[]): string[] => (names.length > 0 ? [`${verb} ${some(names)}`] : []);
  const updated = (how: string): string[] => update.filter((pod) => pod.how === how).map(({ name }) => name);
  const parts = [
    ...(create.length > 0
      ? [`Create ${create.length} at ${some([...new Set(create.map(({ revision }) => revision))])}`]
      : []),
    ...named('Delete', deleted),
    ...named('Update in place', updated('InPlace')),
    ...named('Mark to recreate', updated('Recreate')),
    ...named(
      'Move on',
      lifecycle.map(({ name, state }) => `${name} to ${state}`),
    ),
  ];
  return parts.join('; ') || message;
}

export function rolloutWalk(namespace: string, reference: Reference, play: Play, from: number): Walk {
  return {
    subject: { namespace, workload: reference },
    title: `Rollout of ${reference.name}`,
    outcome: ({ Complete: 'good', Unfinished: 'waits', Stuck: 'bad' } as const)[play.outcome],
    message: play.message,
    obstacles: play.holds.filter((hold) => !play.message.includes(hold.message)),
    costs: [],
    steps:
      play.batches.length > 0
        ? steps(play.batches.map(describe), { type: 'rollout', namespace, workload: reference })
        : [],
    assumptions: play.assumptions,
    from,
  };
}
