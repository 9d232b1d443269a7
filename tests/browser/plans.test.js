// Plans in the playground: that the card agrees with the picture, whatever is done meanwhile.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { playground, withChromium } from '../support/browser.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';

const read = (file) => readFileSync(`${root}examples/clusters/${file}.yaml`, 'utf8');
const list = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
const podsOn = (user, node) => user.page.getByRole('group', { name: node, exact: true }).locator('.pod').count();
const badge = (user) => user.text('.walk .badge');

describe('a plan in the playground', withChromium, () => {
  const visit = playground();

  for (const file of ['04-on-demand-then-spot', '11-from-git', '13-one-zone-at-a-time']) {
    test(`says "Finished" exactly when the node is empty, in ${file}`, async (t) => {
      const user = await visit(t);
      await user.open(read(file));
      for (const first of [[], ['Let pods turn ready']]) {
        for (const node of await user.page.locator('.node-name').allInnerTexts()) {
          await user.press(...first, `Node ${node}`, 'Drain');
          const promise = await badge(user);
          await user.walkToEnd();
          const left = await podsOn(user, node);
          assert.equal(await badge(user), left === 0 ? '✓ Finished' : promise, node);
          assert.equal(promise === 'Will finish', left === 0, node);
          assert.match(await user.text('.standing'), new RegExp(`${left} pods? on ${node}`));
          await user.press('Reset');
        }
      }
    });
  }

  const hook = (name) => `lifecycle: { ${name}: { labelsHandler: { held: "yes" } } }`;
  for (const [type, line, step] of [
    ['InPlaceIfPossible', 'minReadySeconds: 30', /Update game-\w+ in place/],
    ['InPlaceIfPossible', hook('inPlaceUpdate'), /to PreparingUpdate/],
    ['ReCreate', hook('preDelete'), /to PreparingDelete/],
    ['ReCreate', '', /to be recreated.*Delete.*Create/s],
  ]) {
    test(`plays each step of a rollout by ${type} with "${line}" as it is listed`, async (t) => {
      const user = await visit(t);
      const text = read('05-stuck-rollout')
        .replace('updateStrategy: { type: InPlaceIfPossible', `${line}\n  updateStrategy: { type: ${type}`)
        .replaceAll('labels: { app: game', 'labels: { held: "yes", app: game');
      await user.open(text);
      await user.press('Let pods turn ready', /^CloneSet game/, 'Play rollout');
      assert.match(await user.text('.steps'), step);
      while (await user.button('Next step').isEnabled()) {
        await user.press('Next step');
        const label = await user.text('.steps [aria-current]');
        const [, verb, suffix] = /(Delete|Update) game-(\w+)/.exec(label) ?? [];
        const pod = await user.page.locator('.pod', { hasText: suffix ?? 'none' }).allInnerTexts();
        if (verb) assert.match(pod.join(), verb === 'Delete' ? /^$/ : /^…/, label);
        if (label.includes('Create')) assert.equal(await user.count('.pod.starting'), 1);
      }
      assert.deepEqual(
        [await badge(user), await user.count('.pod.up'), await user.count('.pod .tag')],
        ['✓ Finished', 5, 0],
      );
    });
  }

  test('does not tick a step that did not happen', async (t) => {
    const user = await visit(t);
    await user.open(
      read('09-canary').replace(
        'image: "game:2" }]\nstatus',
        'image: "game:2" }]\n      nodeSelector: { gpu: "yes" }\nstatus',
      ),
    );
    await user.press(/^CloneSet game/, 'Play rollout', 'Next step', 'Next step');
    assert.match(await user.text('.walk'), /Went otherwise.*Step 2 did not go as planned.*no node has taken game-/s);
    assert.equal(await user.count('.steps .taken'), 1);
  });

  test('stays open and up to date through other moves, Undo and typing', async (t) => {
    const user = await visit(t);
    await user.press('Node node-1', 'Drain');
    assert.equal(await badge(user), 'Will finish');
    await user.press(/^Pod db 1/, 'Fail');
    assert.match(await user.text('.walk'), /Waits.*db-1/s);
    await user.press('Undo', 'Next step');
    assert.deepEqual([await badge(user), await user.count('.steps .taken')], ['Will finish', 1]);
    await user.press('+10 s', 'Undo', 'Undo');
    assert.match(await user.text('.steps'), /Wave 1: evict db-0/);
    await user.replaceText(read('01-one-at-a-time').replace('minAvailable: 2', 'minAvailable: 3')).then(user.idle);
    assert.equal(await badge(user), '✕ Blocked');
    await user.press('Lower minAvailable to 2');
    assert.equal(await badge(user), 'Will finish');
    await user.press('Close the plan');
    assert.equal(await user.count('.walk'), 0);
  });

  test('covers a zone, or the nodes that are chosen', async (t) => {
    const user = await visit(t);
    await user.press('Zone zone-b', 'Drain');
    assert.match(await user.text('.walk'), /Drain of zone-b.*Wave 3/s);
    assert.equal(await user.page.locator('.pod .tag', { hasText: 'wave' }).count(), 4);
    await user.press('Node node-3');
    await user.page.getByLabel('Choose more nodes').check();
    await user.press('Node node-4', 'Node node-6', 'Node node-6', 'Drain');
    assert.match(await user.text('.walk'), /Drain of node-3, node-4\n/);
    await user.walkToEnd();
    assert.deepEqual(
      [await podsOn(user, 'node-3'), await podsOn(user, 'node-4'), await user.count('.pod.up')],
      [0, 0, 11],
    );
  });

  test('offers no edit that an operator would undo, and no steps through a partial dump', async (t) => {
    const user = await visit(t);
    const [set, nodes] = [k.workload('Rollout', 'db', 1), [k.node('node-0'), k.node('node-1')]];
    await user.open(
      list(...nodes, set, ...k.podsOf(set), k.disruptionBudget('db', { ...k.byApp('db'), minAvailable: 1 })),
    );
    await user.press('Node node-0', 'Drain');
    assert.deepEqual([await badge(user), await user.count('.fixes')], ['? Depends', 0]);
    const unseen = k.workload('ReplicaSet', 'api', 2, { meta: { namespace: 'other' }, status: { replicas: 2 } });
    await user.open(list(...nodes, set, ...k.podsOf(set), unseen));
    await user.press('Node node-0', 'Drain');
    assert.deepEqual([await badge(user), await user.count('.steps'), await user.count('.pod')], ['? Depends', 0, 1]);
  });
});
