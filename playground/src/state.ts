// The page's state: a text, and the moves made since. The cluster itself is always what the core makes of those.
import type { Remote } from 'comlink';
import type { Action, WorkloadView } from 'podballast';
import { useEffect, useRef, useState } from 'preact/hooks';
import { engine } from './engine.js';
import { examples } from './examples.js';
import { fromFragment, toFragment } from './link.js';
import { drainWalk, rolloutWalk, type Subject, type Walk } from './walk.js';
import type { Frame, Problem, Session } from './worker.js';

export const LARGEST_EDITABLE = 1_000_000;
const TYPING_PAUSE = 300;

/** A text in the editor, or a file too large for it. */
export interface Source {
  text?: string;
  file?: File;
  isTyped?: boolean;
}

export interface State {
  source: Source;
  now: string;
  moves: Action[][];
  problems: Problem[];
  frame?: Frame;
  /** The text has errors, so the picture is of an earlier one. */
  isStale: boolean;
  walk?: Walk;
  notice?: { kind: 'error' | 'info'; text: string; link?: string };
}

export interface Commands {
  open(source: Source): void;
  openFile(file: File): void;
  type(text: string): void;
  act(actions: Action[]): void;
  /** Takes the walk's next step. */
  step(): void;
  undo(): void;
  reset(): void;
  drain(node: string): void;
  roll(workload: WorkloadView): void;
  share(): void;
  dismiss(): void;
}

const clock = (): string => new Date().toISOString().replace(/\.\d+/, '');
const firstExample = (): Source => ({ text: examples[0]?.text ?? '' });

/** FileReader, unlike `text()`, honours a UTF-16 byte-order mark. */
function textOf(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsText(file);
  });
}

/** Plans the drain or rollout from the state that the moves lead to. */
async function plan(session: Remote<Session>, moves: Action[][], subject: Subject): Promise<Walk> {
  if ('node' in subject) return drainWalk(subject.node, await session.planDrain(moves, subject.node), moves.length);
  const { namespace, workload } = subject;
  return rolloutWalk(namespace, workload, await session.planRollout(moves, namespace, workload), moves.length);
}

export function usePlayground(): [State, boolean, Commands] {
  const [, redraw] = useState({});
  const state = useRef<State>({ source: { text: '' }, now: clock(), moves: [], problems: [], isStale: false });
  const work = useRef({ queue: Promise.resolve(), pending: 0, timer: 0 }).current;
  const set = (changes: Partial<State>): void => {
    state.current = { ...state.current, ...changes };
    redraw({});
  };

  /** Drops the load that is due after a pause in typing. */
  const cancelTyped = (): void => {
    clearTimeout(work.timer);
    work.timer = 0;
  };

  /** Runs one task after another, so that each sees the moves of those before it. */
  function run(task: (session: Remote<Session>) => Promise<void>): void {
    work.pending++;
    set({ notice: undefined });
    work.queue = work.queue
      .then(async () => task((await engine).session))
      .catch((error: Error) => set({ notice: { kind: 'error', text: error.message } }))
      .finally(() => {
        work.pending--;
        redraw({});
      });
  }

  async function go(session: Remote<Session>, moves: Action[][], started?: Walk): Promise<void> {
    const [frame, walk] = [await session.view(moves), started ?? state.current.walk];
    const made = moves.slice(walk?.from);
    const planned = walk?.steps.slice(0, made.length).map(({ actions }) => actions);
    const follows = walk && moves.length >= walk.from && JSON.stringify(made) === JSON.stringify(planned);
    set({ moves, frame, walk: follows ? walk : undefined });
  }

  async function load(session: Remote<Session>, source: Source, now = clock()): Promise<void> {
    if (!source.isTyped) {
      cancelTyped();
      set({ source });
    }
    const { isLoaded, problems } = await session.load(source.file ?? source.text ?? '', now);
    set({ problems, isStale: !isLoaded, ...(isLoaded && { now, walk: undefined }) });
    if (isLoaded) await go(session, []);
  }

  useEffect(() => {
    const follow = (): void =>
      run(async (session) => {
        const fallBack = async (): Promise<void> => {
          if (!state.current.frame) await load(session, firstExample());
        };
        if (location.hash.length < 2) return fallBack();
        const shared = await fromFragment(location.hash).catch(async (error: Error) => {
          await fallBack();
          throw error;
        });
        await load(session, { text: shared.text }, shared.now);
        if (state.current.isStale) return;
        const { moves, walk } = shared;
        await go(session, moves, walk && (await plan(session, moves.slice(0, walk.from), walk)));
      });
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);

  /** The address must not go on naming something that is no longer shown. */
  const leaveLink = (): void => history.replaceState(null, '', location.pathname + location.search);
  const change = (task: (session: Remote<Session>, state: State) => Promise<void>): void => {
    leaveLink();
    run((session) => task(session, state.current));
  };
  const begin = (subject: Subject): void =>
    change(async (session, { moves }) => {
      const walk = await plan(session, moves, subject);
      await go(session, [...moves, ...walk.steps.slice(0, 1).map(({ actions }) => actions)], walk);
    });

  const commands: Commands = {
    open(source) {
      cancelTyped();
      change((session) => load(session, source));
    },
    openFile: (file) =>
      change(async (session) => load(session, file.size > LARGEST_EDITABLE ? { file } : { text: await textOf(file) })),
    type(text) {
      const source = { text, isTyped: true };
      set({ source });
      cancelTyped();
      work.timer = window.setTimeout(() => commands.open(source), TYPING_PAUSE);
    },
    act: (actions) => change((session, { moves }) => go(session, [...moves, actions])),
    step: () =>
      change(async (session, { moves, walk }) => {
        const next = walk?.steps[moves.length - walk.from];
        if (next) await go(session, [...moves, next.actions]);
      }),
    undo: () => change((session, { moves }) => go(session, moves.slice(0, -1))),
    reset: () =>
      change((session) => {
        set({ walk: undefined });
        return go(session, []);
      }),
    drain: (node) => begin({ node }),
    roll: ({ namespace, reference }) => begin({ namespace, workload: reference }),
    share() {
      // What has just been typed is part of what is shared.
      if (work.timer) commands.open(state.current.source);
      run(async (session) => {
        const { source, now, moves, walk, isStale } = state.current;
        if (isStale)
          throw new Error('Correct the errors in the manifests first. A link holds the objects that they give.');
        // The examples are public, and their comments say what to try.
        const example = examples.find(({ text }) => text === source.text);
        const text = example?.text ?? (await session.sharedManifests());
        const shared = { text, now, moves, walk: walk && { ...walk.subject, from: walk.from } };
        history.replaceState(null, '', await toFragment(shared));
        const isCopied = await navigator.clipboard?.writeText(location.href).then(
          () => true,
          () => false,
        );
        const redacted = example
          ? ''
          : ' It holds names, labels, images and the other fields that the rules read; the rest was left out.';
        set({
          notice: {
            kind: 'info',
            text: `${isCopied ? 'The link is copied.' : 'Copy this link.'}${redacted}`,
            link: location.href,
          },
        });
      });
    },
    dismiss: () => set({ notice: undefined }),
  };
  return [state.current, work.pending > 0, commands];
}
