import type { Context, Need, Operations } from '../generated/contract.js';
import { InputError, NeedsError } from './errors.js';
import { call, type Operation, type Result } from './operations.js';

interface Kind {
  apiVersion?: string;
  kind?: string;
}

interface List extends Kind {
  /** The JavaScript client calls `continue` `_continue`. */
  metadata?: { continue?: string; _continue?: string };
  items: Kind[];
}

/**
 * For a need with a `name`: the object, or null if it does not exist. For one without: the objects of its `kinds`, as
 * an array, as the list that the API server returned, or as an array of such lists. Any other failure must be thrown.
 */
export type Fetch = (need: Need) => Promise<object | null> | object | null;

/** Client libraries leave an item's kind out, or set it to undefined. */
function withKind(object: Kind, { apiVersion, kind }: Kind): Kind {
  return object?.kind && object.apiVersion
    ? object
    : { ...object, apiVersion: object?.apiVersion || apiVersion, kind: object?.kind || kind };
}

const isList = (value: unknown): value is List => Array.isArray((value as Partial<List> | null)?.items);

function itemsOf({ apiVersion, kind, metadata, items }: List, need: Need): Kind[] {
  if (metadata?.continue || metadata?._continue) {
    throw new TypeError(`the fetch function gave only one page of ${need.slot}; join the items of all pages`);
  }
  return items.map((item) => withKind(item, { apiVersion, kind: kind?.replace(/List$/, '') || undefined }));
}

function objectsOf(fetched: object | null, need: Need): object[] {
  if (isList(fetched)) return itemsOf(fetched, need);
  // An answer that is no list must not pass for an empty one.
  if (!Array.isArray(fetched)) throw new TypeError(`the fetch function gave no list for ${need.slot}`);
  return (fetched as List[]).flatMap((one) => (isList(one) && !hasName(one) ? itemsOf(one, need) : [one]));
}

const hasName = ({ metadata }: { metadata?: object }): boolean => metadata !== undefined && 'name' in metadata;

function supply(context: Context, need: Need, fetched: object | null): void {
  const { slot, apiVersion = '', kind = '', namespace, name } = need;
  if (slot === 'now') return;
  if (name !== undefined && fetched === undefined) {
    throw new TypeError(`the fetch function gave nothing for ${kind} ${name}; null says that it does not exist`);
  }
  if (name !== undefined && fetched === null) {
    (context.notFound ??= []).push({ apiVersion, kind, name, namespace });
  } else if (slot === 'pod' || slot === 'node') {
    context[slot] = fetched as object;
  } else {
    const objects = (context[slot] ??= []);
    for (const object of name === undefined ? objectsOf(fetched, need) : [withKind(fetched as Kind, need)])
      objects.push(object);
    if (slot === 'owners' && name === undefined) context.ownersListedIn?.push(namespace ?? '*');
  }
}

/** Calls an operation until its needs are met. `now` comes from the clock unless the context has one. */
export async function resolve<O extends Operation>(
  operation: O,
  input: Operations[O]['input'],
  fetch: Fetch,
): Promise<Result<O>> {
  const slots = Object.entries(input.context ?? {}).map(([slot, value]) => [
    slot,
    Array.isArray(value) ? [...value] : value,
  ]);
  const context = Object.fromEntries(slots) as Context;
  // The caller's owners may be only some, so they are listed if a total depends on them.
  context.ownersListedIn ??= [];
  const tried = new Set<string>();
  const failures = new Map<string, unknown>();
  for (;;) {
    const answer = call(operation, { ...input, context: { ...context, now: context.now ?? new Date().toISOString() } });
    if ('ok' in answer) return answer.ok;
    if ('error' in answer) throw new InputError(answer.error.message, answer.error.path);
    const repeated = answer.needs.filter((need) => tried.has(JSON.stringify(need)));
    const failed = repeated.map((need) => JSON.stringify(need)).find((key) => failures.has(key));
    if (failed !== undefined) throw failures.get(failed);
    if (repeated.length > 0) throw new NeedsError(repeated);
    const settled = await Promise.allSettled(answer.needs.map(async (need) => fetch(need)));
    answer.needs.forEach((need, index) => {
      const result = settled[index] as PromiseSettledResult<object | null>;
      tried.add(JSON.stringify(need));
      if (result.status === 'fulfilled') return supply(context, need, result.value);
      // The operation asks again unless it can safely do without, as a disruption can without its spread.
      failures.set(JSON.stringify(need), result.reason);
      (context.unmet ??= []).push(need);
    });
  }
}
