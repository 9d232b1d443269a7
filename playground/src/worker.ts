// Runs the core off the main thread. The cluster's objects stay here; the page gets only what it draws.
import { expose } from 'comlink';
import * as core from 'podballast';
import type { Action, Context, DrainPlan, Finding, Overview, Play, Reference, SimulationEvent } from 'podballast';
import { sharedManifests } from './share.js';

/** An error in the input, or a lint finding. */
export interface Problem {
  severity: Finding['severity'];
  message: string;
  line?: number;
  code?: string;
  fix?: string;
  manifest?: string;
}

export interface Frame {
  overview: Overview;
  events: SimulationEvent[];
}

export interface Exchange {
  operation: core.Operation;
  input: string;
  output: string;
}

interface State extends Frame {
  context: string;
}

/** Undo replays from the nearest state that is kept, so only this many characters of them are. */
const KEPT_CHARACTERS = 200e6;

const withContext = (input: object, context: string): string =>
  `${JSON.stringify(input).slice(0, -1)},"context":${context}}`;

export class Session {
  #start = '';
  #states = new Map<string, State>();
  #isSnapshot = false;
  #lint = '';
  #plan?: [core.Operation, string];

  /** Reads the text. A snapshot has its own time. If it cannot be simulated, the cluster stays as it was and `isLoaded` is false. */
  async load(source: string | Blob, now: string): Promise<{ isLoaded: boolean; problems: Problem[] }> {
    const problems: Problem[] = [];
    const add = (severity: Problem['severity'], { reason, location }: core.ManifestError): void => {
      if (!problems.some(({ line }) => line === location.line))
        problems.unshift({ severity, message: reason, line: location.line });
    };
    let manifests: core.Manifests | undefined;
    try {
      manifests = core.readManifests(typeof source === 'string' ? source : new Uint8Array(await source.arrayBuffer()));
      const context: Context = { now, ...manifests.context };
      // Half of a dump, which no rule reads.
      for (const object of Object.values(context).flat() as { metadata?: { managedFields?: unknown } }[])
        delete object.metadata?.managedFields;
      const start = JSON.stringify(context);
      const lint = `{"context":${start}}`;
      for (const finding of core.lint(lint).findings) {
        const message = `${finding.object.kind} ${finding.object.name}: ${finding.message}`;
        problems.push({ ...finding, message, line: manifests.locate(finding)?.line });
      }
      manifests.warnings.forEach((warning) => add('warning', warning));
      const first = this.#simulate({ type: 'look' }, start);
      [this.#start, this.#lint, this.#plan, this.#states] = [start, lint, undefined, new Map([['[]', first]])];
      this.#isSnapshot = manifests.context.now !== undefined;
      return { isLoaded: true, problems };
    } catch (error) {
      const located = error instanceof core.InputError ? manifests?.explain(error) : error;
      if (located instanceof core.ManifestError) add('error', located);
      else
        problems.unshift({
          severity: 'error',
          message: `${(error as Error).message}${error instanceof core.NeedsError ? '; add that to the input' : ''}`,
        });
      return { isLoaded: false, problems };
    } finally {
      manifests?.free();
    }
  }

  #simulate(action: Action, before: string): State {
    const { context, ...frame } = core.simulate(withContext({ action }, before));
    return { ...frame, context: JSON.stringify(context) };
  }

  #after(actions: Action[]): State {
    const key = JSON.stringify(actions);
    const last = actions.at(-1);
    const state =
      this.#states.get(key) ??
      (last
        ? this.#simulate(last, this.#after(actions.slice(0, -1)).context)
        : this.#simulate({ type: 'look' }, this.#start));
    this.#states.delete(key);
    this.#states.set(key, state);
    for (const oldest of this.#states.keys()) {
      if (this.#states.size > 2 && this.#states.size * state.context.length > KEPT_CHARACTERS)
        this.#states.delete(oldest);
    }
    return state;
  }

  /** The cluster after these moves, with the events of the last one. */
  view(moves: Action[][]): Frame {
    const [earlier, last = []] = [moves.slice(0, -1).flat(), moves.at(-1)];
    const events = last.flatMap((_, index) => this.#after([...earlier, ...last.slice(0, index + 1)]).events);
    return { overview: this.#after(moves.flat()).overview, events };
  }

  planDrain(moves: Action[][], node: string): DrainPlan {
    this.#plan = ['drain', withContext({ nodes: [node] }, this.#after(moves.flat()).context)];
    return core.drain(this.#plan[1]);
  }

  planRollout(moves: Action[][], namespace: string, reference: Reference): Play {
    const { context, overview } = this.#after(moves.flat());
    const revisions = overview.workloads.find(
      (workload) =>
        workload.namespace === namespace && JSON.stringify(workload.reference) === JSON.stringify(reference),
    )?.revisions;
    const owners = (JSON.parse(context) as Context).owners as {
      kind: string;
      metadata: { namespace: string; name: string };
    }[];
    const cloneSet = owners.find(
      ({ kind, metadata }) =>
        kind === reference.kind && metadata.name === reference.name && metadata.namespace === namespace,
    );
    this.#plan = ['rollout', withContext({ cloneSet, ...revisions, play: true }, context)];
    return core.rollout(this.#plan[1]).play as Play;
  }

  #calls(moves: Action[][]): [core.Operation, string][] {
    const actions = moves.flat();
    const before = actions.length > 0 ? this.#after(actions.slice(0, -1)).context : this.#start;
    const { events, context } = this.#after(actions);
    const request = events.find((event) => event.request)?.request;
    return [
      ...(request ? [['admit', withContext({ request }, before)] as [core.Operation, string]] : []),
      ...(this.#plan ? [this.#plan] : []),
      ['simulate', withContext({ action: actions.at(-1) ?? { type: 'look' } }, before)],
      ['reconcile', `{"context":${context}}`],
      ['lint', this.#lint],
    ];
  }

  /** The operations that bear on the current state, and the JSON of the chosen one. */
  exchange(moves: Action[][], chosen?: string): Exchange & { operations: string[] } {
    const calls = this.#calls(moves);
    const [operation, input] = calls.find(([name]) => name === chosen) ?? calls[0] ?? ['lint', this.#lint];
    return { operations: calls.map(([name]) => name), operation, input, output: core.callJson(operation, input) };
  }

  /** The cluster before any move, as a share link holds it. */
  sharedManifests(): string {
    return sharedManifests(this.#start, this.#isSnapshot);
  }
}

expose(new Session());
postMessage('ready');
