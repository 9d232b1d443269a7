// Runs the core off the main thread. The cluster's objects stay here; the page gets only what it draws.
import { expose } from 'comlink';
import * as core from 'podballast';
import type { Action, Context, NodeVerdicts, Overview, SimulationEvent } from 'podballast';
import { Planner, type Planned, type Progress } from './planner.js';
import { plainly, problemOf, type Problem } from './problems.js';
import { sharedManifests } from './share.js';
import { Timeline, withContext } from './timeline.js';

export interface Frame {
  overview: Overview;
  events: SimulationEvent[];
  /** How many further events there were. */
  omitted: number;
  walk?: Progress;
}

/** A call's input or answer. A large one would freeze the page, so that gets it as a blob, and shows only its start. */
export interface Json {
  shown: string;
  isWhole: boolean;
  blob: Blob;
}

export interface Exchange {
  operations: core.Operation[];
  operation: core.Operation;
  input: Json;
  output: Json;
}

const MOST_EVENTS = 300;
const LONGEST_SHOWN = 200_000;

const isRefusal = ({ decision }: SimulationEvent): boolean => decision?.allowed === false;

function jsonOf(text: string): Json {
  const isWhole = text.length <= LONGEST_SHOWN;
  const shown = isWhole ? JSON.stringify(JSON.parse(text), null, 2) : text.slice(0, LONGEST_SHOWN / 10);
  return { shown, isWhole, blob: new Blob([isWhole ? shown : text], { type: 'application/json' }) };
}

async function read(source: string | File[]): Promise<core.Manifests> {
  if (typeof source === 'string') return core.readManifests(source);
  const named = async (file: File) => ({ name: file.name, content: new Uint8Array(await file.arrayBuffer()) });
  return core.readManifests(await Promise.all(source.map(named)));
}

export class Session {
  #planner!: Planner;
  #isSnapshot = false;

  /**
   * Reads the text. A snapshot has its own time. With `applies`, the controllers first catch up with the specs.
   * If it cannot be simulated, the cluster stays as it was and `isLoaded` is false.
   */
  async load(
    source: string | File[],
    now: string,
    applies: boolean,
  ): Promise<{ isLoaded: boolean; problems: Problem[] }> {
    const problems: Problem[] = [];
    const add = (problem: Problem): void => {
      const isSaid = ({ file, line, severity }: Problem): boolean =>
        line !== undefined && line === problem.line && file === problem.file && severity === 'error';
      if (!problems.some(isSaid)) problems.unshift(problem);
    };
    let manifests: core.Manifests | undefined;
    try {
      manifests = await read(source);
      const context: Context = { now, ...manifests.context };
      // Half of a dump, which no rule reads.
      for (const object of Object.values(context).flat() as { metadata?: { managedFields?: unknown } }[])
        delete object.metadata?.managedFields;
      const start = JSON.stringify(context);
      for (const finding of core.lint(`{"context":${start}}`).findings) {
        const message = `${finding.object.kind} ${finding.object.name}: ${finding.message}`;
        problems.push({ ...finding, message, ...manifests.locate(finding) });
      }
      manifests.warnings.forEach((warning) => add(problemOf('warning', warning)));
      let timeline;
      try {
        timeline = new Timeline(start, { type: applies ? 'apply' : 'look' });
      } catch (error) {
        // The cluster can still be shown as the text has it.
        timeline = new Timeline(start, { type: 'look' });
        const problem = problemOf('warning', error, manifests);
        add({ ...problem, message: `The pods do not follow the specs: ${problem.message}` });
      }
      [this.#planner, this.#isSnapshot] = [new Planner(timeline), manifests.context.now !== undefined];
      return { isLoaded: true, problems };
    } catch (error) {
      add(problemOf('error', error, manifests));
      return { isLoaded: false, problems };
    } finally {
      manifests?.free();
    }
  }

  /** The cluster after these moves, with the events of the last one and the plan that is open. */
  view(moves: Action[][], planned?: Planned): Frame {
    const { timeline } = this.#planner;
    try {
      const { events } = timeline.outcome(moves);
      const shown =
        events.length > MOST_EVENTS ? [...events.filter(isRefusal), ...events.filter((e) => !isRefusal(e))] : events;
      return {
        overview: timeline.after(moves.flat()).overview,
        events: shown.slice(0, MOST_EVENTS),
        omitted: Math.max(0, events.length - MOST_EVENTS),
        walk: planned && this.#planner.follow(planned, moves),
      };
    } catch (error) {
      throw new Error(`That cannot be done: ${plainly(error)}.`, { cause: error });
    }
  }

  /** The moves without those that cannot be made. A link from 0.2.0 may name a StatefulSet's pod before its turn. */
  possible(moves: Action[][]): Action[][] {
    const preludes: Action[][] = [[], [{ type: 'start' }], [{ type: 'ready' }]];
    return moves.reduce<Action[][]>((made, move) => {
      for (const prelude of preludes) {
        try {
          const tried = [...made, [...prelude, ...move]];
          this.#planner.timeline.outcome(tried);
          return tried;
        } catch {
          continue;
        }
      }
      return made;
    }, []);
  }

  /** What each node says to a pod, or why that is not known. */
  explain(moves: Action[][], namespace: string, name: string): NodeVerdicts | string {
    try {
      const input = this.#planner.timeline.inputOf([...moves.flat(), { type: 'explain', namespace, name }]);
      return core.simulate(input).nodes as NodeVerdicts;
    } catch (error) {
      return plainly(error);
    }
  }

  #calls(moves: Action[][], isPlanned: boolean): Map<core.Operation, string> {
    const [{ timeline, call }, actions] = [this.#planner, moves.flat()];
    const { events, context } = timeline.after(actions);
    const calls = new Map<core.Operation, string>([['simulate', timeline.inputOf(actions)]]);
    const { request, decision } = events.find(isRefusal) ?? events.find((event) => event.request) ?? {};
    if (request) {
      const input = withContext({ request }, timeline.before(actions));
      const answer = core.call('admit', input);
      // The API server checks PodDisruptionBudgets after admission, and a request may have seen others' effects.
      if ('ok' in answer && answer.ok.allowed === decision?.allowed) calls.set('admit', input);
    }
    if (call && isPlanned) calls.set(...call);
    return calls.set('reconcile', `{"context":${context}}`).set('lint', `{"context":${timeline.start}}`);
  }

  /** The operations that bear on the current state, and the JSON of the chosen one. */
  exchange(moves: Action[][], isPlanned: boolean, chosen: core.Operation): Exchange {
    const calls = this.#calls(moves, isPlanned);
    const operation = calls.has(chosen) ? chosen : 'simulate';
    const input = calls.get(operation) as string;
    return {
      operations: [...calls.keys()],
      operation,
      input: jsonOf(input),
      output: jsonOf(core.callJson(operation, input)),
    };
  }

  /** The cluster before any move, as a share link holds it. */
  sharedManifests(): string {
    return sharedManifests(this.#planner.timeline.start, this.#isSnapshot);
  }
}

expose(new Session());
postMessage('ready');
