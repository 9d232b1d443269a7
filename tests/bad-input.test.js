import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cases } from './support/cases.js';
import { answer, call } from './support/module.js';
import * as k from './support/objects.js';
import { seeded, seeds } from './support/random.js';

const HEALTHY = JSON.stringify({ context: { budgets: [], spreads: [] } });
const expected = call('reconcile', HEALTHY);

function refused(operation, input) {
  const { error } = JSON.parse(call(operation, input));
  assert.ok(error?.message, 'expected an error');
  assert.equal(call('reconcile', HEALTHY), expected, 'the next call must be answered as ever');
  return error;
}

test('malformed JSON is found even in fields that no rule reads', () => {
  for (const junk of ['[1,,2]', '{"a" 1}', '01', '1.', '"\\x"', '"\n"', 'tru', '{"a":1,}', '[1}', '+1']) {
    const { path, message } = refused('reconcile', `{"context":{"pods":[{"metadata":{"name":"a"},"unread":${junk}}]}}`);
    assert.match(`${path} ${message}`, /^context\.pods\[0\].*malformed JSON.*line 1/, junk);
  }
});

test('text that is not UTF-8, and nesting past the limit, are refused', () => {
  assert.match(refused('reconcile', Buffer.from([0x7b, 0xff, 0x7d])).message, /UTF-8/);
  const nested = (depth) => `{"context":{"budgets":[],"spreads":[]},"unread":${'['.repeat(depth)}${']'.repeat(depth)}}`;
  assert.equal(call('reconcile', nested(255)), expected);
  assert.match(refused('reconcile', nested(256)).message, /nested more than 256/);
  assert.match(refused('reconcile', nested(1e6)).message, /nested/);
});

test('300 MB is read, and more than 1 GiB is refused', () => {
  const padded = (bytes) => Buffer.alloc(bytes, ' ').fill(HEALTHY, 0, HEALTHY.length);
  assert.equal(call('reconcile', padded(300 << 20)), expected);
  assert.match(refused('reconcile', padded((1 << 30) + 1)).message, /limit/);
});

test('millions of empty objects are refused before they exhaust memory', () => {
  assert.match(refused('reconcile', `{"context":{"pods":[${'{},'.repeat(2e7)}{}]}}`).message, /too many items/);
});

test('no damaged input traps, through any operation', () => {
  const values = [
    null,
    true,
    -1,
    0,
    2147483647,
    2 ** 53,
    1e300,
    0.5,
    '',
    'x',
    '200%',
    '-1%',
    '9999-12-31T23:59:59Z',
    '0000-01-01T00:00:00Z',
    [],
    {},
    [null],
    [{}],
  ];
  const withInput = cases.filter(({ input }) => input?.context);
  const places = (value) =>
    value && typeof value === 'object'
      ? Object.entries(value).flatMap(([key, child]) => [[value, key], ...places(child)])
      : [];
  for (const seed of seeds(4000)) {
    const random = seeded(seed);
    const { op, input } = structuredClone(random.pick(withInput));
    input.context = { ...k.context(), ...input.context };
    const name = input.context.pods[0]?.metadata?.name;
    const owner = input.context.owners[0] ?? input.cloneSet;
    const type = random.pick(['evict', 'delete', 'update', 'ready', 'scale', 'rollout']);
    Object.assign(input, {
      play: true,
      nodes: [],
      action: { type, name, namespace: 'shop', replicas: 3, workload: owner && k.refTo(owner) },
    });
    const targets = places(input);
    for (let count = random.int(0, 3); count > 0; count--) {
      const [parent, key] = random.pick(targets);
      parent[key] = random.pick(values);
    }
    for (const operation of [op, random.pick(['drain', 'lint', 'simulate'])]) {
      assert.match(Object.keys(answer(operation, input)).join(), /^(ok|needs|error)$/, `seed ${seed}`);
    }
  }
});
