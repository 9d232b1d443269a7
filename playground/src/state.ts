// The page's state: a text, and the moves made since. The cluster itself is always what the core makes of those.
import type { Remote } from 'comlink';
import type { Action } from 'podballast';
import { useEffect, useRef, useState } from 'preact/hooks';
import { engine } from './engine.js';
import { examples } from './examples.js';
import { sourceOf, type Source } from './files.js';
import { fromFragment, toFragment } from './link.js';
import type { Planned } from './planner.js';
import type { Problem } from './problems.js';
import { keep, kept } from './storage.js';
import type { Subject } from './walk.js';
import { counted, some } from './wording.js';
import type { Frame, Session } from './worker.js';

const TYPING_PAUSE = 300;

export interface State {
  source: Source;
  now: string;
  /** Whether the controllers caught up with the specs before the first move. */
  applies: boolean;
  moves: Action[][];
  problems: Problem[];
  frame?: Frame;
  /** The text has errors, so the picture is of an earlier one. */
  isStale: boolean;
  notice?: { kind: 'error' | 'info'; text: string; link?: string };
}

export interface Commands {
  open(source: Source): void;
  openFiles(files: File[] | Promise<File[]>): void;
  type(text: string): void;
  act(actions: Action[]): void;
  /** Takes the plan's next step. */
  step(): void;
  undo(): void;
  reset(): void;
  /** Plans from the cluster as it is now. Without a subject, it closes the plan. */
  plan(subject?: Subject): void;
  share(): void;
  dismiss(): void;
}

const clock = (): string => new Date().toISOString().replace(/\.\d+/, '');
const exampleOf = ({ text }: Source) => examples.find((example) => example.text === text);

function lastShown(): Source {
  const example = examples.find(({ title }) => title === kept('example'));
  return { text: example?.text ?? kept('text') ?? examples[0]?.text };
}

/** Choosing an example does not forget the user's own text. False if the browser refuses. */
function remember(source: Source): boolean {
  const example = exampleOf(source);
  return source.files !== undefined || (keep('example', example?.title) && (!!example || keep('text', source.text)));
}

export function usePlayground(): [State, boolean, Commands] {
  const [, redraw] = useState({});
  const state = useRef<State>({
    source: { text: '' },
    now: clock(),
    applies: true,
    moves: [],
    problems: [],
    isStale: false,
  });
  const work = useRef({ queue: Promise.resolve(), pending: 0, timer: 0, hasWarned: false }).current;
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
  function run(task: (session: Remote<Session>, state: State) => Promise<void>): void {
    work.pending++;
    set({ notice: undefined });
    work.queue = work.queue
      .then(async () => task((await engine).session, state.current))
      .catch((error: Error) => set({ notice: { kind: 'error', text: error.message } }))
      .finally(() => {
        work.pending--;
        redraw({});
      });
  }

  function planned(): Planned | undefined {
    const walk = state.current.frame?.walk;
    return walk && { subject: walk.subject, from: walk.from };
  }

  async function go(session: Remote<Session>, moves: Action[][], plan: Planned | undefined): Promise<void> {
    set({ moves, frame: await session.view(moves, plan) });
  }

  async function load(session: Remote<Session>, source: Source, now = clock(), applies = true): Promise<void> {
    if (!source.isTyped) {
      cancelTyped();
      set({ source });
    }
    const { isLoaded, problems } = await session.load(source.files ?? source.text ?? '', now, applies);
    set({ problems, isStale: !isLoaded, ...(isLoaded && { now, applies }) });
    if (isLoaded) await go(session, [], source.isTyped ? planned() : undefined);
  }

  async function loadOwn(session: Remote<Session>, source: Source): Promise<void> {
    // Typed text was kept at each keystroke, and may have been overtaken since.
    const isKept = remember(source.isTyped ? state.current.source : source);
    await load(session, source);
    if (isKept || work.hasWarned) return;
    work.hasWarned = true;
    set({ notice: { kind: 'info', text: 'This browser does not let the page keep your text, so a reload loses it.' } });
  }

  useEffect(() => {
    const follow = (): void =>
      run(async (session) => {
        if (location.hash.length < 2) return load(session, lastShown());
        const { text, now, applies, moves, walk } = await fromFragment(location.hash).catch(async (error: Error) => {
          if (!state.current.frame) await load(session, lastShown());
          throw error;
        });
        // Whoever made the link has their whole text in this entry of their history.
        await load(session, { text: (history.state as Source | null)?.text ?? text }, now, applies);
        if (state.current.isStale) return;
        const possible = await session.possible(moves);
        await go(session, possible, walk);
        if (possible.length < moves.length)
          throw new Error(
            `Left out: ${counted(moves.length - possible.length, 'move')} of this link that cannot be made.`,
          );
      });
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);

  /** The address must not go on naming something that is no longer shown. */
  const leaveLink = (): void => {
    if (!location.hash) return;
    history.pushState(null, '', location.pathname + location.search);
  };
  const change: typeof run = (task) => {
    leaveLink();
    run(task);
  };

  const commands: Commands = {
    open(source) {
      cancelTyped();
      change((session) => loadOwn(session, source));
    },
    openFiles: (files) =>
      change(async (session) => {
        const { source, read, leftOut } = await sourceOf(await files);
        await loadOwn(session, source);
        const rest = leftOut.length > 0 ? ` There is no manifest in ${some(leftOut)}.` : '';
        if (read > 1 || rest) set({ notice: { kind: 'info', text: `Opened ${counted(read, 'file')}.${rest}` } });
      }),
    type(text) {
      const source = { text, isTyped: true };
      leaveLink();
      remember(source);
      set({ source });
      cancelTyped();
      work.timer = window.setTimeout(() => commands.open(source), TYPING_PAUSE);
    },
    act: (actions) => change((session, { moves }) => go(session, [...moves, actions], planned())),
    step: () =>
      change(async (session, { moves, frame }) => {
        const next = frame?.walk?.deviation ? undefined : frame?.walk?.steps[frame.walk.taken];
        if (next) await go(session, [...moves, next.actions], planned());
      }),
    undo: () => change((session, { moves }) => go(session, moves.slice(0, -1), planned())),
    reset: () => change((session) => go(session, [], undefined)),
    plan: (subject) => change((session, { moves }) => go(session, moves, subject && { subject, from: moves.length })),
    share() {
      // What has just been typed is part of what is shared.
      if (work.timer) commands.open(state.current.source);
      run(async (session, { source, now, applies, moves, isStale }) => {
        if (isStale)
          throw new Error('Correct the errors in the manifests first. A link holds the objects that they give.');
        // The examples are public, and their comments say what to try.
        const example = exampleOf(source);
        const text = example?.text ?? (await session.sharedManifests());
        history.replaceState(
          { text: source.text },
          '',
          await toFragment({ text, now, applies, moves, walk: planned() }),
        );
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
  return [state.current, work.pending > 0 || work.timer !== 0, commands];
}
