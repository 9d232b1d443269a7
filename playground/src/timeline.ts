// The cluster after any list of actions. States are kept, so that a move or an undo costs one call at most.
import { simulate, type Action, type Overview } from 'podballast';
import type { Outcome } from './walk.js';

export interface State extends Outcome {
  overview: Overview;
  context: string;
}

/** Undo replays from the nearest state that is kept, so only this many characters of them are. */
const KEPT_CHARACTERS = 200e6;

export const withContext = (input: object, context: string): string =>
  `${JSON.stringify(input).slice(0, -1)},"context":${context}}`;

export class Timeline {
  #states = new Map<string, State>();

  /** `start` is the context that the text gives, and `first` the action that comes before any move. */
  constructor(
    readonly start: string,
    readonly first: Action,
  ) {
    this.after([]);
  }

  /** The input of the call that makes the last of the actions. */
  inputOf(actions: Action[]): string {
    return withContext({ action: actions.at(-1) ?? this.first }, this.before(actions));
  }

  before(actions: Action[]): string {
    return actions.length > 0 ? this.after(actions.slice(0, -1)).context : this.start;
  }

  after(actions: Action[]): State {
    const key = JSON.stringify(actions);
    let state = this.#states.get(key);
    if (!state) {
      const { context, ...rest } = simulate(this.inputOf(actions));
      state = { ...rest, context: JSON.stringify(context) };
    }
    this.#states.delete(key);
    this.#states.set(key, state);
    for (const oldest of this.#states.keys()) {
      if (this.#states.size > 3 && this.#states.size * state.context.length > KEPT_CHARACTERS)
        this.#states.delete(oldest);
    }
    return state;
  }

  /** What the last of the moves did. */
  outcome(moves: Action[][]): Outcome {
    const [earlier, last] = [moves.slice(0, -1).flat(), moves.at(-1)];
    const states = last?.map((_, index) => this.after([...earlier, ...last.slice(0, index + 1)])) ?? [this.after([])];
    return { events: states.flatMap(({ events }) => events), batch: states.at(-1)?.batch };
  }
}
