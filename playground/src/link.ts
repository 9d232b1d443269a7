// Share links: `#v1.` and then gzipped JSON in base64url. A fragment is never sent to a server.
import type { Action } from 'podballast';
import type { Planned } from './planner.js';
import type { Subject } from './walk.js';

export interface Shared {
  text: string;
  now: string;
  /** Whether the controllers catch up with the specs before the first move. */
  applies: boolean;
  /** What was done to the cluster. Each move is one click. */
  moves: Action[][];
  walk?: Planned;
}

/** The JSON in a link. `node` is short for `nodes` with one name. */
type Content = Omit<Shared, 'walk'> & { walk?: (Subject | { node: string }) & { from: number } };

function plannedOf({ from, ...named }: NonNullable<Content['walk']>): Planned {
  const subject = 'node' in named ? { nodes: [named.node] } : named;
  const names =
    'nodes' in subject ? [...subject.nodes, subject.zone ?? ''] : [subject.namespace, subject.workload.name];
  if (!Number.isInteger(from) || from < 0 || names.some((name) => typeof name !== 'string')) throw new TypeError();
  return { subject, from };
}

const LONGEST_LINK = 200_000;
export const LARGEST_CONTENT = 4_000_000;
const MOST_ACTIONS = 1000;

export const TOO_LARGE = 'This is too large for a link. Share the file instead, or only the objects that matter.';

export async function toFragment({ walk, ...shared }: Shared): Promise<string> {
  const content: Content = { ...shared, walk: walk && { ...walk.subject, from: walk.from } };
  const json = new Blob([JSON.stringify(content)]);
  const bytes = new Uint8Array(
    await new Response(json.stream().pipeThrough(new CompressionStream('gzip'))).arrayBuffer(),
  );
  if (
    json.size > LARGEST_CONTENT ||
    (bytes.length * 4) / 3 > LONGEST_LINK - 10 ||
    shared.moves.flat().length > MOST_ACTIONS
  )
    throw new Error(TOO_LARGE);
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));
  return `#v1.${base64.replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '')}`;
}

export async function fromFragment(fragment: string): Promise<Shared> {
  const oversized = new Error('This link holds more than the playground opens from a link. Ask for the file instead.');
  const [, version, data = ''] = /^#v(\d+)\.(.*)$/s.exec(fragment) ?? [];
  if (version && version !== '1')
    throw new Error(`This link is in format ${version.slice(0, 9)}, which needs a newer playground.`);
  if (fragment.length > LONGEST_LINK) throw oversized;
  let size = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      if ((size += chunk.length) > LARGEST_CONTENT) throw oversized;
      output.enqueue(chunk);
    },
  });
  try {
    const bytes = Uint8Array.from(atob(data.replaceAll('-', '+').replaceAll('_', '/')), (char) => char.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip')).pipeThrough(bounded);
    const { text, now, applies, moves, walk } = (await new Response(stream).json()) as Content;
    if (
      typeof text === 'string' &&
      typeof now === 'string' &&
      moves.every(Array.isArray) &&
      moves.flat().length <= MOST_ACTIONS
    )
      return { text, now, applies: applies === true, moves, walk: walk && plannedOf(walk) };
  } catch {
    if (size > LARGEST_CONTENT) throw oversized;
  }
  throw new Error('This link is damaged; it may have been cut short when it was copied.');
}
