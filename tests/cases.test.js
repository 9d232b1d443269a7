import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callJson, resolve } from 'podballast';
import { cases, check, suites } from './support/cases.js';
import { call, cli } from './support/module.js';

const textOf = ({ text, input }) => text ?? JSON.stringify(input);

for (const { file, cases } of suites) {
  test(`the plain module passes ${file}`, () => {
    assert.deepEqual(cases.map((one) => check(call, one) && `${one.name}: ${check(call, one)}`).filter(Boolean), []);
  });

  test(`the npm package and the native command give the same bytes for ${file}`, () => {
    for (const one of cases) {
      const expected = call(one.op, textOf(one));
      assert.equal(callJson(one.op, textOf(one)), expected, one.name);
      const { status, stdout } = cli(['call', one.op], { input: textOf(one) });
      assert.deepEqual([status, stdout], [one.expect.error ? 2 : 0, `${expected}\n`], one.name);
    }
  });
}

/** Plays a host that knows no rule, over a case's objects. */
function hostOf(objects) {
  return ({ slot, namespace, apiVersion, kind, name }) => {
    const group = (version = 'v1') => version.split('/').at(-2);
    const pool = slot === 'pod' ? [objects.pod ?? [], objects.pods].flat() : (objects[slot] ?? []);
    const found = pool.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    if (name)
      return (
        found.find(
          (one) =>
            one.metadata.name === name && (one.kind ?? 'Pod') === kind && group(one.apiVersion) === group(apiVersion),
        ) ?? null
      );
    return slot === 'owners'
      ? found.filter((one) => ['Deployment', 'StatefulSet', 'CloneSet'].includes(one.kind))
      : found;
  };
}

test('starting from the pods alone and meeting each need gives the same verdict', async () => {
  const chosen = cases.filter(({ expect, input }) => expect.ok && input?.context?.pods);
  assert.ok(chosen.length > 3000);
  for (const { name, op, input } of chosen) {
    const { now, pods } = input.context;
    const resolved = await resolve(op, { ...input, context: { now, pods } }, hostOf(input.context));
    assert.deepEqual(resolved, JSON.parse(call(op, JSON.stringify(input))).ok, name);
  }
});
