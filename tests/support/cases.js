// Reads the cases and checks an answer against one. Their form is in tests/cases/README.md.
import { readdirSync, readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';

const folder = new URL('../cases/', import.meta.url);

export const suites = readdirSync(folder)
  .filter((file) => file.includes('.jsonl'))
  .map((file) => {
    const bytes = readFileSync(new URL(file, folder));
    const lines = (file.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString().split('\n').filter(Boolean);
    return { file, cases: lines.map((line) => JSON.parse(line)) };
  });

export const cases = suites.flatMap((suite) => suite.cases);

const isObject = (value) => value !== null && typeof value === 'object' && !Array.isArray(value);
const brief = (value) => (JSON.stringify(value) ?? 'nothing').slice(0, 300);

/** Drops what Kubernetes treats as absent: null, {} and []. */
function pruned(value) {
  if (Array.isArray(value)) return value.length ? value.map((item) => pruned(item) ?? {}) : undefined;
  if (!isObject(value)) return value ?? undefined;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, pruned(item)])
    .filter(([, item]) => item !== undefined);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

const MATCHERS = {
  $exactly: (want, got) => isDeepStrictEqual(pruned(want), pruned(got)),
  $keys: (want, got) => isDeepStrictEqual([...want].sort(), Object.keys(got ?? {}).sort()),
  $size: (want, got) => Object.keys(got ?? {}).length === want,
  $contains: (want, got) => [want].flat().every((text) => JSON.stringify(got ?? '').includes(text)),
  $oneOf: (want, got) => want.some((option) => !mismatch(option, got)),
  $some: (want, got) => Array.isArray(got) && got.some((item) => !mismatch(want, item)),
  $json: (want, got) => typeof got === 'string' && !mismatch(want, JSON.parse(got)),
  $unordered: (want, got) => {
    const left = [...(got ?? [])];
    const take = (pattern) => {
      const index = left.findIndex((item) => !mismatch(pattern, item));
      return index >= 0 && left.splice(index, 1);
    };
    return want.every(take) && left.length === 0;
  },
};

/** The first place where `got` does not fit the pattern `want`, or nothing. */
export function mismatch(want, got, at = '') {
  const fault = () => `${at}: expected ${brief(want)}, got ${brief(got)}`;
  if (want === null) return pruned(got) === undefined ? undefined : fault();
  if (Array.isArray(want)) {
    if ((got ?? []).length !== want.length) return fault();
    return want.map((item, index) => mismatch(item, got[index], `${at}[${index}]`)).find(Boolean);
  }
  if (!isObject(want)) return want === got ? undefined : fault();
  for (const [key, item] of Object.entries(want)) {
    if (key in MATCHERS) {
      if (!MATCHERS[key](item, got)) return fault();
    } else {
      if (!isObject(got)) return fault();
      const found = mismatch(item, got[key], at ? `${at}.${key}` : key);
      if (found) return found;
    }
  }
}

export function patched(object, patch) {
  const root = { value: structuredClone(object) };
  for (const { op, path: pointer, value } of patch ?? []) {
    const keys = `value${pointer}`.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    const last = keys.pop();
    const parent = keys.reduce((node, key) => node?.[key], root);
    const index = last === '-' ? parent?.length : Number(last);
    const fits = Array.isArray(parent)
      ? index <= parent.length - (op === 'add' ? 0 : 1)
      : isObject(parent) && (op === 'add' || last in parent);
    if (!fits || !['add', 'replace', 'remove'].includes(op)) throw new Error(`the patch cannot ${op} ${pointer}`);
    if (Array.isArray(parent)) parent.splice(index, op === 'add' ? 0 : 1, ...(op === 'remove' ? [] : [value]));
    else if (op === 'remove') delete parent[last];
    else parent[last] = value;
  }
  return root.value;
}

/** The context's objects by "Kind/name", once the effects are committed. */
function committed(context, effects) {
  const kinds = { pod: 'Pod', pods: 'Pod' };
  const objects = Object.entries(structuredClone(context ?? {})).flatMap(([slot, items]) =>
    [items]
      .flat()
      .filter((item) => item?.metadata)
      .map((item) => ({ kind: kinds[slot], ...item })),
  );
  for (const { action, target, status, annotations, labels } of effects ?? []) {
    const index = objects.findIndex(
      ({ kind, metadata }) =>
        kind === target.kind && metadata.name === target.name && metadata.namespace === target.namespace,
    );
    if (index < 0) throw new Error(`an effect names ${target.kind}/${target.name}, which is not in the context`);
    const object = objects[index];
    if (action === 'setStatus' && target.resourceVersion !== object.metadata.resourceVersion)
      throw new Error(`setStatus on ${target.name} lacks its resourceVersion`);
    if (action === 'setStatus') object.status = status;
    else if (action === 'annotate')
      Object.assign(object.metadata, {
        annotations: { ...object.metadata.annotations, ...annotations },
        labels: { ...object.metadata.labels, ...labels },
      });
    else if (action === 'delete') objects.splice(index, 1);
    else throw new Error(`unknown action ${action}`);
  }
  return Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
}

function reversed(input) {
  const slots = Object.entries(input.context ?? {}).map(([slot, items]) => [
    slot,
    Array.isArray(items) ? items.toReversed() : items,
  ]);
  return { ...input, context: Object.fromEntries(slots) };
}

export function check(call, { op, input, text, expect }) {
  const output = call(op, text ?? JSON.stringify(input));
  const answer = JSON.parse(output);
  if (!['ok', 'needs', 'error'].includes(Object.keys(answer).join())) return `not an answer: ${brief(answer)}`;
  if (!(Object.keys(answer)[0] in expect)) return `expected ${brief(expect)}, got ${brief(answer)}`;
  const { ok, error } = answer;
  if (error && !error.message) return 'an error needs a message';
  if (!ok || !input) return mismatch(expect, answer);
  if (op === 'admit') {
    if (!ok.reason || !ok.message) return 'a decision needs a reason and a message';
    if (!ok.allowed && (ok.effects?.length || ok.patch?.length)) return 'a denial has no effects and no patch';
  }
  const request = input.request?.request ?? input.request;
  const seen = { ok, object: patched(request?.object, ok.patch), after: committed(input.context, ok.effects) };
  return (
    mismatch(expect, seen) ??
    (call(op, JSON.stringify(reversed(input))) === output
      ? undefined
      : 'the answer changes when the slots are reversed')
  );
}
