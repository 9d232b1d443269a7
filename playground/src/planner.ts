// Keeps a plan in step with the moves: it ticks off those that follow the plan, and plans again after any other.
import * as core from 'podballast';
import type { Action, Context, Overview, Play } from 'podballast';
import { plainly } from './problems.js';
import { withContext, type State, type Timeline } from './timeline.js';
import { deviation, drainWalk, emptyWalk, nameOf, rolloutWalk } from './walk.js';
import type { NodesSubject, RolloutSubject, Subject, Walk } from './walk.js';
import { counted, podId, some, workloadId } from './wording.js';

/** A plan, and how many moves had been made when it was drawn up. */
export interface Planned {
  subject: Subject;
  from: number;
}

export interface Progress extends Walk, Planned {
  taken: number;
  /** Why the last step that was taken did not do what it says. */
  deviation?: string;
  /** Where things stand in the picture. */
  standing?: string;
}

type Call = [core.Operation, string];

function planDrain(subject: NodesSubject, { context, overview }: State): [Walk, Call?] {
  const nodes = overview.nodes.map(({ name }) => name).filter((name) => subject.nodes.includes(name));
  if (nodes.length === 0) return [emptyWalk(subject, `the cluster no longer has ${nameOf(subject)}.`)];
  const input = withContext({ nodes, options: { lost: subject.lost } }, context);
  return [drainWalk({ ...subject, nodes }, core.drain(input)), ['drain', input]];
}

function podsOf({ namespace, workload: reference }: RolloutSubject, { workloads, pods }: Overview) {
  const index = workloads.findIndex((workload) => workloadId(workload) === workloadId({ namespace, reference }));
  return { revisions: workloads[index]?.revisions, pods: pods.filter(({ workload }) => workload === index) };
}

function planRollout(subject: RolloutSubject, { context, overview }: State): [Walk, Call?] {
  const { namespace, workload } = subject;
  const { revisions, pods } = podsOf(subject, overview);
  if (!revisions) return [emptyWalk(subject, `the cluster no longer has the CloneSet ${workload.name}.`)];
  const owners = (JSON.parse(context) as Context).owners as { kind: string; metadata: Record<string, string> }[];
  const cloneSet = owners.find(
    ({ kind, metadata }) =>
      kind === workload.kind && metadata.name === workload.name && metadata.namespace === namespace,
  );
  const input = withContext({ cloneSet, ...revisions, play: true }, context);
  const { play, ...next } = core.rollout(input);
  return [rolloutWalk(subject, next, play as Play, pods.map(podId)), ['rollout', input]];
}

function standing({ subject, marks }: Walk, overview: Overview): string {
  const waiting = (pods: Overview['pods']): string[] => {
    const names = pods.filter(({ node }) => !node).map(({ name }) => name);
    return names.length > 0 ? [`no node has taken ${some(names)}`] : [];
  };
  if ('workload' in subject) {
    const { pods } = podsOf(subject, overview);
    const updated = pods.filter(({ outdated }) => !outdated).length;
    return [`${updated} of ${counted(pods.length, 'pod')} at the new revision`, ...waiting(pods)].join('; ');
  }
  const nodes = new Set(subject.nodes);
  const left = overview.pods.filter((pod) => nodes.has(pod.node));
  const staying = left.filter((pod) => marks.get(podId(pod)) === 'stays').length;
  const rest = `${counted(left.length - staying, 'pod')} on ${nameOf(subject)}`;
  return [staying > 0 ? `${rest}, beside ${staying} that a drain leaves` : rest, ...waiting(overview.pods)].join('; ');
}

export class Planner {
  #last?: { key: string; walk: Walk; call?: Call };

  constructor(readonly timeline: Timeline) {}

  /** The call that made the plan. */
  get call(): Call | undefined {
    return this.#last?.call;
  }

  #plan(subject: Subject, moves: Action[][]): Walk {
    const key = JSON.stringify([subject, moves]);
    if (this.#last?.key !== key) {
      const state = this.timeline.after(moves.flat());
      try {
        const [walk, call] = 'nodes' in subject ? planDrain(subject, state) : planRollout(subject, state);
        this.#last = { key, walk, call };
      } catch (error) {
        this.#last = { key, walk: emptyWalk(subject, plainly(error)) };
      }
    }
    return this.#last.walk;
  }

  follow({ subject, from }: Planned, moves: Action[][]): Progress {
    const walk = this.#plan(subject, moves.slice(0, from));
    const made = moves.slice(from);
    const planned = walk.steps.slice(0, made.length).map(({ actions }) => actions);
    if (from > moves.length || JSON.stringify(made) !== JSON.stringify(planned))
      return this.follow({ subject, from: moves.length }, moves);
    const step = walk.steps[made.length - 1];
    return {
      ...walk,
      subject,
      from,
      taken: made.length,
      deviation: step && deviation(walk, step, this.timeline.outcome(moves)),
      standing: step && standing(walk, this.timeline.after(moves.flat()).overview),
    };
  }
}
