/** A seeded generator (mulberry32), so that a failure names the seed that repeats it. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let t = Math.imul(state ^ (state >>> 15), 1 | state);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
  const int = (low, high) => low + Math.floor(next() * (high - low + 1));
  const shuffled = (items) =>
    items
      .map((item) => [next(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  return {
    int,
    shuffled,
    chance: (p) => next() < p,
    pick: (items) => items[int(0, items.length - 1)],
    some: (items) => shuffled(items).slice(0, int(0, items.length)),
  };
}

/** The seeds of one property. RUNS=20 tries twenty times as many. */
export const seeds = (count) =>
  Array.from({ length: Math.ceil(count * Number(process.env.RUNS ?? 1)) }, (_, seed) => seed);

/** Runs callbacks in the order of a simulated clock. */
export class Timeline {
  now = Date.parse('2026-06-01T12:00:00Z');
  #queue = [];

  after(delay, action) {
    const at = this.now + delay;
    const position = this.#queue.findIndex((event) => event.at > at);
    this.#queue.splice(position < 0 ? this.#queue.length : position, 0, { at, action });
  }

  run(duration, afterEach = () => {}) {
    for (const end = this.now + duration; this.#queue.length > 0 && this.#queue[0].at <= end;) {
      const { at, action } = this.#queue.shift();
      this.now = at;
      action();
      afterEach();
    }
  }
}

/** A list as it was at each moment, for caches that lag. Its items must not be changed in place. */
export class History {
  #versions;

  constructor(timeline, items) {
    this.timeline = timeline;
    this.#versions = [{ at: -Infinity, items }];
  }

  get items() {
    return this.#versions.at(-1).items;
  }

  set items(items) {
    this.#versions.push({ at: this.timeline.now, items });
  }

  asOf(time) {
    return this.#versions.findLast(({ at }) => at <= time).items;
  }
}
