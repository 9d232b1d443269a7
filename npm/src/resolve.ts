import type { Context, Need, Operations } from '../generated/contract.js';
import { InputError, NeedsError } from './errors.js';
import { call, type Operation, type Result } from './operations.js';

interface List {
  apiVersion?: string;
  kind?: string;
  items: object[];
}

/**
 * For a need with a `name`: the object, or null if it does not exist. For one without: the slot's objects, as an
 * array or as the list that the API server returned. Any other failure must be thrown.
 */
export type Fetch = (need: Need) => Promise<object | null> | object | null;

function objectsOf(fetched: object | null, need: Need): object[] {
  if (Array.isArray(fetched)) return fetched as object[];
  const { apiVersion, kind, items } = (fetched ?? {}) as Partial<List>;
  // An answer that is no list must not pass for an empty one.
  if (!Array.isArray(items)) throw new TypeError(`the fetch function gave no list for ${need.slot}`);
  const itemKind = kind?.replace(/List$/, '');
  return itemKind ? items.map((item) => ({ apiVersion, kind: itemKind, ...item })) : items;
}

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
    for (const object of name === undefined ? objectsOf(fetched, need) : [fetched as object]) objects.push(object);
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
  const met = new Set<string>();
  for (;;) {
    const answer = call(operation, { ...input, context: { ...context, now: context.now ?? new Date().toISOString() } });
    if ('ok' in answer) return answer.ok;
    if ('error' in answer) throw new InputError(answer.error.message, answer.error.path);
    const repeated = answer.needs.filter((need) => met.has(JSON.stringify(need)));
    if (repeated.length > 0) throw new NeedsError(repeated);
    const fetched = await Promise.all(answer.needs.map(async (need) => [need, await fetch(need)] as const));
    for (const [need, found] of fetched) {
      met.add(JSON.stringify(need));
      supply(context, need, found);
    }
  }
}
