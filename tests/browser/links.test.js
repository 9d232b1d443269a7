// Share links: what they hold, what they never hold, and the state that they open on.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { playground, withChromium } from '../support/browser.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';

const read = (path) => readFileSync(root + path, 'utf8');
const real = read('examples/real/cluster.yaml');
const secrets = read('tests/browser/samples/secrets.yaml');
const fragment = (shared) => `#v1.${gzipSync(JSON.stringify(shared)).toString('base64url')}`;
const contentOf = (link) => JSON.parse(gunzipSync(Buffer.from(link.slice(4), 'base64url')));
const web = /^Pod web.*, available/;

async function share(user) {
  await user.press('Share');
  return new URL(await user.page.getByLabel('Link').inputValue()).hash;
}

/** All that the page says about the cluster, but for the hint of an example and the lines of findings. */
async function stateOf(user) {
  const parts = ['.toolbar', '.gauges', '.workloads', '.zones', '.unscheduled', '.walk', '.outcome', '.problem p'];
  const texts = await user.page.locator(parts.join()).allTextContents();
  return [await user.page.locator('time').getAttribute('datetime'), ...texts];
}

describe('a share link', withChromium, () => {
  const visit = playground();

  async function opensAlike(t, user) {
    const link = await share(user);
    const other = await visit(t, link);
    assert.equal(await other.count('[role=alert]'), 0);
    assert.deepEqual(await stateOf(other), await stateOf(user));
    return { other, text: contentOf(link).text };
  }

  test('opens an example as it was left, with its comments', async (t) => {
    const user = await visit(t);
    await user.press(web, 'Evict', '+10 s', web, 'Evict');
    assert.equal((await opensAlike(t, user)).text, read('examples/clusters/01-one-at-a-time.yaml'));
  });

  test('opens each edited example in the middle of its drain', async (t) => {
    const [user, other] = [await visit(t), await visit(t)];
    for (const file of readdirSync(`${root}examples/clusters`)) {
      await user.open(`# Edited.\n${read(`examples/clusters/${file}`)}`);
      await user.press('Let pods turn ready', '+10 s');
      if ((await user.count('.node-name')) > 0) await user.press(/^Node /, 'Drain', 'Next step');
      const link = await share(user);
      assert.doesNotMatch(contentOf(link).text, /Edited/);
      await other.page.goto(new URL(link, other.page.url()).href).then(other.idle);
      assert.deepEqual(await stateOf(other), await stateOf(user), file);
    }
  });

  test('opens a real dump as it was left', async (t) => {
    const user = await visit(t);
    await user.open(real);
    await user.press(/^Pod .*, available/, 'Evict', /^Node /, 'Drain');
    const { text } = await opensAlike(t, user);
    assert.match(real, /path: \/live/);
    assert.doesNotMatch(text, /\/live/);
  });

  test("keeps a snapshot's time, and the owners that it knows to be gone", async (t) => {
    const gone = k.workload('ReplicaSet', 'gone', 1);
    const notFound = [{ ...k.refTo(gone), namespace: 'shop' }];
    const header = {
      apiVersion: 'podballast.dev/v1',
      kind: 'Snapshot',
      metadata: { name: 'a' },
      takenAt: k.NOW,
      notFound,
    };
    const items = [
      header,
      k.node('node-0'),
      ...k.podsOf(gone),
      k.budget('gone', { ...k.byApp('gone'), maxUnavailable: 1 }),
    ];
    const user = await visit(t);
    await user.open(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    await user.press(/^Node /, 'Drain');
    const { other } = await opensAlike(t, user);
    assert.equal((await stateOf(other))[0], k.NOW);
  });

  test('holds no secret, and its rollout still recreates the pods whose variables change', async (t) => {
    const user = await visit(t);
    await user.open(secrets);
    await user.press(/^CloneSet game/, 'Play rollout');
    assert.match(await user.text('.walk'), /Mark game-a.* to be recreated/);
    const { other, text } = await opensAlike(t, user);
    assert.doesNotMatch(text, /hunter|Secret|47110815/);
    assert.match(text, /^kind: CloneSet\nmetadata:\n {2}(name|labels):/m);
    assert.match(await user.text('.banner'), /left out/);
    for (const visitor of [user, other]) await visitor.press('Next step');
    assert.deepEqual(await stateOf(other), await stateOf(user));
  });

  test('holds nothing of a Secret whose `---` is missing', async (t) => {
    const secret = 'apiVersion: v1\nkind: Secret\nmetadata: { name: key }\nstringData: { key: hunter2 }\n';
    const [user, example] = [await visit(t), read('examples/clusters/01-one-at-a-time.yaml')];
    for (const text of [secret + example, example + secret]) {
      await user.open(text);
      await user.press('Share');
      const { hash } = new URL(user.page.url());
      if (hash) assert.doesNotMatch(JSON.stringify(contentOf(hash)), /hunter2/);
      else assert.match(await user.text('.banner'), /Correct the errors/);
    }
  });

  test('holds what was typed a moment ago, and is refused while the text has errors', async (t) => {
    const user = await visit(t);
    await user.press(web, 'Evict');
    await user.replaceText(read('examples/clusters/03-percentage-rounds.yaml').replace('#', '# Edited.'));
    const { other } = await opensAlike(t, user);
    assert.match(await other.text('.workloads'), /api/);
    assert.ok(new URL(user.page.url()).hash);
    await user.replaceText('kind: Pod\n  bad: indent');
    await user.press('Share');
    assert.match(await user.text('.banner'), /Correct the errors/);
  });

  test('keeps text that YAML would read as something else', async (t) => {
    const words = [
      'on',
      'y',
      'No',
      '0755',
      '1e3',
      '1_000',
      '12:30',
      '0o7',
      '0x1F',
      '.5',
      '2026-01-01',
      '~',
      '<<',
      '=',
      'a:',
      'a: b',
      'a #b',
      'a\nb',
    ];
    const nodes = words.map((word, i) =>
      k.node(`node-${i}`, {}, { 'topology.kubernetes.io/zone': word, [word]: word }),
    );
    const user = await visit(t);
    await user.open(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: nodes }));
    const { other } = await opensAlike(t, user);
    assert.equal(contentOf(await share(other)).text, contentOf(await share(user)).text);
  });

  test('that version 0.2.0 made still opens whole', async (t) => {
    const link = read('tests/browser/samples/link-0.2.0.txt').trim();
    const user = await visit(t, link);
    assert.equal(await user.count('[role=alert]'), 0);
    assert.match(await user.text('.cm-content'), /^# One pod at a time/);
    assert.match(await user.text('.verdict'), /Refused.*7 of 8 pods are available and 7 must be/s);
    const clock = await user.page.locator('time').getAttribute('datetime');
    assert.equal(Date.parse(clock) - Date.parse(contentOf(link).now), 10_000);
  });

  test('that names one node, and has no field `applies`, opens its plan on the cluster as it was', async (t) => {
    const moves = [[{ type: 'ready' }], [{ type: 'drain', name: 'unknown' }]];
    const text = read('examples/clusters/11-from-git.yaml');
    const user = await visit(t, fragment({ text, now: k.NOW, moves, walk: { node: 'unknown', from: 1 } }));
    assert.match(await user.text('.walk'), /Drain of unknown/);
    assert.deepEqual([await user.count('[role=alert]'), await user.count('.pod')], [0, 1]);
  });

  test('that names a pod which the simulation made finds it under that name', async (t) => {
    const act = (type, name) => [{ type, namespace: 'shop', name }];
    const moves = [act('evict', 'web-5f7c-b7x2k'), act('ready'), act('evict', 'web-5f7c-r6rs9')];
    const user = await visit(t, fragment({ text: read('examples/clusters/01-one-at-a-time.yaml'), now: k.NOW, moves }));
    assert.match(await user.text('.verdict'), /Allowed.*web-5f7c-r6rs9/s);
  });

  test('with a move that cannot be made says so, and makes the others', async (t) => {
    const moves = ['nobody', 'db-0'].map((name) => [{ type: 'evict', namespace: 'shop', name }]);
    const user = await visit(t, fragment({ text: read('examples/clusters/01-one-at-a-time.yaml'), now: k.NOW, moves }));
    assert.match(await user.text('[role=alert]'), /Left out: 1 move/);
    assert.match(await user.text('.verdict'), /Allowed.*db-0/s);
  });

  test("from 0.2.0 keeps a move that names a StatefulSet's last new pod", async (t) => {
    const workload = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db' };
    const moves = [
      [{ type: 'scale', namespace: 'shop', workload, replicas: 7 }],
      [{ type: 'evict', namespace: 'shop', name: 'db-6' }],
    ];
    const user = await visit(t, fragment({ text: read('examples/clusters/01-one-at-a-time.yaml'), now: k.NOW, moves }));
    assert.match(await user.text('.verdict'), /Allowed.*db-6/s);
  });

  test('that cannot be opened is explained, and the page still works', async (t) => {
    const good = fragment({ text: real, now: k.NOW, moves: [] });
    for (const [link, message] of [
      [good.slice(0, -40), /damaged/],
      ['#v1.%%%', /damaged/],
      [fragment({ text: 1 }), /damaged/],
      [fragment({ text: real, now: k.NOW, moves: [], walk: 7 }), /damaged/],
      [good.replace('v1', 'v2'), /newer playground/],
      [fragment({ text: ' '.repeat(5e6), now: k.NOW, moves: [] }), /holds more/],
      [`#v1.${'A'.repeat(300_000)}`, /holds more/],
    ]) {
      const user = await visit(t, link);
      assert.match(await user.text('[role=alert]'), message);
      assert.equal(await user.count('.pod'), 11);
    }
  });
});
