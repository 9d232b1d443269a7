// Every example and every action of the playground, in Chromium.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { playground, withChromium } from '../support/browser.js';
import { call, root } from '../support/module.js';
import * as k from '../support/objects.js';

const web = /^Pod web.*, available/;
const verdicts = (user) => user.page.locator('.verdict .badge').allInnerTexts();
const gauge = (user, name) => user.page.locator('.gauge', { hasText: name }).last().innerText();

const stories = {
  async 'One pod at a time'(user) {
    await user.press(web, 'Evict');
    assert.equal((await verdicts(user))[0], '✓ Allowed');
    await user.press(web, 'Evict');
    assert.match(await user.text('.verdict'), /Refused \(429\).*7 of 8 pods are available and 7 must be/s);
    await user.press('Let pods turn ready', 'Evict');
    assert.equal((await verdicts(user))[0], '✓ Allowed');
  },
  async 'A blocked drain'(user) {
    await user.press('Node node-2', 'Drain');
    assert.match(await user.text('.walk'), /Blocked.*cache-\S+ can never leave.*Fix: .*scale Deployment cache to 2/s);
    await user.press('Next step');
    assert.match(await user.text('.verdict.good'), /PodDisruptionBudget shop\/web has a slot/);
    await user.walkToEnd();
    assert.match(await user.text('.node.cordoned .pods'), /^\W*cache\s+\w+\s+held$/);
    await user.press('Back');
    assert.equal(await user.count('.steps .taken'), 2);
    await user.press('Scale Deployment cache to 2 replicas');
    await user.walkToEnd();
    assert.match(await user.text('.walk'), /Finished.*0 pods on node-2/s);
    await user.press(/^Node node-2/, 'Uncordon');
    assert.equal(await user.count('.node.cordoned'), 0);
  },
  async 'A percentage that rounds'(user) {
    await user.press(/^Pod api/, 'Evict');
    assert.deepEqual(await verdicts(user), ['✕ Refused (429)']);
    await user.scale('api', 4);
    await user.press('Let pods turn ready', /^Pod api/, 'Evict');
    assert.equal((await verdicts(user))[0], '✓ Allowed');
  },
  async 'On-demand, then spot'(user) {
    await user.scale('worker', 6);
    assert.match(await gauge(user, 'on-demand'), /3 pods/);
    assert.match(await gauge(user, 'spot'), /3 pods/);
    assert.match(await user.text('.diff'), /\+ nodeAffinity:.*- on-demand/s);
    await user.press('Let pods turn ready');
    await user.scale('worker', 3);
    assert.match(await gauge(user, 'spot'), /0 pods/);
  },
  async 'A stuck rollout'(user) {
    await user.press(/^CloneSet game/, 'Play rollout');
    assert.match(await user.text('.walk'), /Blocked.*maxUnavailable/s);
    await user.press('Let pods turn ready');
    await user.walkToEnd();
    assert.match(await user.text('.walk'), /Finished/);
    assert.equal(await user.count('.pod .tag'), 0);
  },
  async 'A budget that protects nothing'(user) {
    assert.match(await user.text('.problems'), /budget-matches-nothing/);
    for (let i = 0; i < 4; i++) await user.press(/^Pod checkout.*, available/, 'Evict');
    assert.equal(await user.count('.pod.up'), 0);
  },
  async 'A drain that waits'(user) {
    await user.press('Node node-1', 'Drain');
    assert.match(await user.text('.walk'), /Waits.*db-2/s);
  },
  async 'Two budgets on one pod'(user) {
    await user.press(/^Pod /, 'Evict');
    assert.match(await user.text('.verdict'), /Refused.*several PodDisruptionBudgets/s);
  },
  async 'A canary with a partition'(user) {
    await user.press(/^CloneSet game/, 'Play rollout', 'Next step');
    assert.equal(await user.count('.pod'), 7);
    await user.walkToEnd();
    assert.deepEqual([await user.count('.pod.up'), await user.count('.pod .tag')], [6, 4]);
  },
  async 'A subset that has no nodes'(user) {
    await user.scale('batch', 4);
    assert.ok((await user.count('.unscheduled .pod')) > 0);
    await user.press('+30 s', 'Let pods turn ready');
    assert.match(await user.text('.gauges'), /unschedulable/);
    assert.deepEqual([await user.count('.unscheduled'), await user.count('.pod.up')], [0, 4]);
  },
  async 'Manifests from git'(user) {
    assert.match(await user.text('.problems'), /autoscaler/i);
    assert.equal(await user.count('.pod.up'), 2);
  },
  async 'A budget for each owner'(user) {
    for (const name of ['carts', 'users', 'orders']) await user.press(new RegExp(`^Pod ${name} 0`), 'Evict');
    assert.match(await user.text('.verdict'), /Refused.*for StatefulSet orders/s);
    assert.match(await gauge(user, 'for StatefulSet users'), /no slot/);
  },
  async 'One zone at a time'(user) {
    await user.press(/^Pod ingest 1/, 'Evict');
    assert.match(await user.text('.verdict'), /Refused.*ingest-0 is down in \S+zone-a/s);
    await user.press(/^Pod ingest 3/, 'Evict');
    assert.equal((await verdicts(user))[0], '✓ Allowed');
  },
  async 'Unready pods in a partition'(user) {
    await user.press(/^Pod ledger 0/, 'Delete');
    assert.match(await user.text('.verdict'), /Refused.*lets unready pods go only while it is met/s);
  },
  async 'An even spread'(user) {
    for (const replicas of [9, 3]) {
      await user.scale('api', replicas);
      await user.press('Let pods turn ready');
      assert.deepEqual((await user.text('.gauges')).match(/\d+(?= pod)/g), Array(3).fill(`${replicas / 3}`));
    }
  },
  async 'Spot first, with a minimum on demand'(user) {
    await user.scale('batch', 5);
    assert.match(await gauge(user, 'spot'), /4 pods/);
    await user.press('Let pods turn ready');
    await user.scale('batch', 1);
    assert.match(await gauge(user, 'on-demand'), /1 pod, at least 1/);
  },
  async 'A PodDisruptionBudget that guards deletions'(user) {
    await user.press(/^Pod queue 0/, 'Delete');
    assert.equal((await verdicts(user))[0], '✓ Allowed');
    await user.press(/^Pod queue 1/, 'Delete');
    assert.match(await user.text('.verdict'), /Refused.*cannot be deleted.*PodDisruptionBudget shop\/queue/s);
  },
  async 'No room for a replacement'(user) {
    assert.match(await user.text('.fullness'), /CPU\s+90%\s+Memory\s+50%/);
    await user.press('Node node-1', 'Drain', 'Next step', /^Pod search 0.*pending/);
    await user.page.locator('.rules').waitFor();
    const rules = ['NodeUnschedulable', 'NodeResourcesFit', 'TaintToleration'];
    assert.deepEqual(
      await user.page.locator('.fit').allInnerTexts(),
      rules.map((rule) => `✕ ${rule}`),
    );
    await user.press('Add 1 spare node');
    await user.walkToEnd();
    assert.match(await user.text('.walk'), /Finished/);
    assert.equal(await user.count('.pod.up'), 4);
  },
  async 'The loss of a zone'(user) {
    await user.press('Zone zone-a', 'What if it is lost?');
    assert.match(await user.text('.walk'), /Does harm.*Stranded: StatefulSet shop\/ledger.*Downtime: .*ledger/s);
    await user.walkToEnd();
    assert.match(await user.text('.workloads'), /ledger\s+0\/2.*web\s+3\/3/s);
    assert.equal(await user.count('.node'), 2);
  },
  async 'Replace first, evict then'(user) {
    await user.press('Node node-2', 'Drain', 'Next step');
    assert.deepEqual(await verdicts(user), ['… Not yet (429)']);
    assert.match(await user.text('.pod.up'), /being replaced/);
    assert.equal(await user.count('.pod.starting'), 1);
    await user.walkToEnd();
    assert.match(await user.text('.walk'), /Finished.*0 pods on node-2/s);
    assert.deepEqual([await user.count('.pod'), await user.count('.pod.up')], [1, 1]);
  },
};

describe('the playground', withChromium, () => {
  const visit = playground();

  test('offers the examples of examples/clusters, and each has a test', async (t) => {
    const folder = `${root}examples/clusters`;
    const titles = readdirSync(folder).map((file) => /# (.*)/.exec(readFileSync(`${folder}/${file}`, 'utf8'))[1]);
    const user = await visit(t);
    assert.deepEqual(await user.page.locator('header option:enabled').allInnerTexts(), titles);
    assert.deepEqual(Object.keys(stories), titles);
    assert.equal(await user.count('.pod.up'), 11);
  });

  for (const [title, story] of Object.entries(stories)) {
    test(`does what "${title}" says`, async (t) => {
      const user = await visit(t);
      await user.example(title);
      await story(user);
    });
  }

  test('deletes, updates and fails pods, steps the clock, undoes and resets', async (t) => {
    const user = await visit(t);
    await user.press(web, 'Update');
    assert.match(await user.text('.verdict'), /Allowed.*updated/s);
    await user.press(web, 'Delete');
    assert.match(await user.text('.verdict'), /Refused.*cannot be deleted/s);
    await user.press('Undo', 'Undo', web, 'Delete');
    assert.match(await user.text('.verdict'), /Allowed.*deleted/s);
    await user.press(/^Pod db 0/, 'Fail');
    assert.match(await gauge(user, 'shop/db'), /no slot/);
    const clock = async () => Date.parse(await user.page.locator('time').getAttribute('datetime'));
    const before = await clock();
    await user.press('+10 s', '+5 min');
    assert.equal((await clock()) - before, 310_000);
    await user.press('Reset');
    assert.equal(await user.count('.pod.up'), 11);
  });

  test('shows what a drain strands, its downtime, and when its outcome depends on more', async (t) => {
    const user = await visit(t);
    const drain = async (...items) => {
      await user.open(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
      await user.press('Node node-0', 'Drain');
      return user.text('.walk');
    };
    const set = k.workload('ReplicaSet', 'solo', 1);
    assert.match(await drain(k.node('node-0'), set, ...k.podsOf(set)), /Will finish.*Stranded: .*solo/s);
    await user.walkToEnd();
    assert.equal(await user.count('.unscheduled .pod'), 1);
    const cluster = [k.node('node-0'), k.node('node-1'), set, ...k.podsOf(set)];
    assert.match(await drain(...cluster), /Will finish.*Downtime: .*solo/s);
    const budget = k.disruptionBudget('solo', { ...k.byApp('solo'), minAvailable: 1 });
    budget.metadata.ownerReferences = [
      { apiVersion: 'example.com/v1', kind: 'Database', name: 'solo', controller: true },
    ];
    assert.match(await drain(...cluster, budget), /\? Depends.*Why: /s);
  });

  test('shows raw JSON that the plain module answers alike', async (t) => {
    const user = await visit(t);
    await user.press('Node node-1', 'Drain', 'Next step', 'Raw JSON');
    for (const operation of ['admit', 'drain', 'simulate', 'reconcile', 'lint']) {
      await user.page.getByLabel('Operation').selectOption(operation);
      await user.page.getByText(`podballast call ${operation}`).waitFor();
      const [input, answer] = await user.page.locator('.json pre').allTextContents();
      assert.ok(JSON.parse(answer).ok);
      assert.deepEqual(JSON.parse(call(operation, input)), JSON.parse(answer));
    }
  });

  test("shows a PodDisruptionBudget's refusal in raw JSON too, and copies it", async (t) => {
    const user = await visit(t, '', { permissions: ['clipboard-read', 'clipboard-write'] });
    await user.example('A percentage that rounds');
    await user.press(/^Pod api/, 'Evict', 'Raw JSON', 'Copy answer.json');
    await user.page.getByText('Copied.').waitFor();
    const { ok } = JSON.parse(await user.page.evaluate('navigator.clipboard.readText()'));
    assert.equal(ok.events[0].decision.allowed, false);
    assert.doesNotMatch(await user.text('.raw'), /"allowed": true|^admit$/m);
  });

  test("replaces a DaemonSet's and a Job's pod", async (t) => {
    const user = await visit(t);
    const owners = [k.workload('DaemonSet', 'logs'), k.workload('Job', 'report')];
    const items = [k.node('node-0'), ...owners, ...owners.flatMap((owner) => k.podsOf(owner, 1))];
    await user.open(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    await user.press(/^Pod logs/, 'Evict', /^Pod report/, 'Evict');
    assert.equal(await user.count('.pod.starting'), 2);
  });

  for (const width of [1440, 320]) {
    test(`cuts off no long name, ${width} px wide`, async (t) => {
      const user = await visit(t, '', { viewport: { width, height: 700 } });
      const text = readFileSync(`${root}examples/clusters/18-no-room.yaml`, 'utf8');
      await user.open(text.replaceAll(/(?<![&*])\b(search|shop|zone-|node-)/g, `${'averylongname'.repeat(4)}$1`));
      await user.press(/^Node /, 'Drain', 'Next step', /pending$/);
      await user.page.locator('.rules').waitFor();
      const overflowing = await user.page
        .locator('header, .cluster, .cluster *')
        .evaluateAll((all) =>
          all.filter((one) => one.clientWidth > 0 && one.scrollWidth > one.clientWidth + 5).map((one) => one.className),
        );
      assert.deepEqual(overflowing, []);
    });
  }

  test('can be used by keyboard alone', async (t) => {
    const user = await visit(t);
    const { keyboard } = user.page;
    const focused = () => user.page.locator(':focus').ariaSnapshot();
    for (const expected of ['✓ Allowed', '✕ Refused (429)']) {
      for (
        let tabs = 0;
        tabs === 0 || !/^- button "Pod web.*, available/.test(await focused().catch(() => ''));
        tabs++
      ) {
        assert.ok(tabs < 60, 'Tab never reaches a pod');
        await keyboard.press(expected.includes('Allowed') ? 'Tab' : 'Shift+Tab');
      }
      await keyboard.press('Enter');
      await user.page.locator('.actions :focus').waitFor();
      await keyboard.press('Enter').then(user.idle);
      assert.equal((await verdicts(user))[0], expected);
    }
    await keyboard.press('Escape');
    assert.match(await focused(), /Pod web/);
  });

  for (const colorScheme of ['light', 'dark']) {
    for (const width of [1440, 360]) {
      test(`passes axe in ${colorScheme}, ${width} px wide`, async (t) => {
        const user = await visit(t, '', { colorScheme, viewport: { width, height: 800 }, bypassCSP: true });
        await user.page.addScriptTag({ path: `${root}node_modules/axe-core/axe.min.js` });
        const check = async () => {
          const { violations } = await user.page.evaluate('axe.run()');
          assert.deepEqual(
            violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
            [],
          );
          assert.equal(await user.page.evaluate('document.documentElement.scrollWidth'), width);
        };
        await check();
        await user.example('A blocked drain');
        await user.press('Node node-2', 'Drain', 'Next step').then(check);
        await user.example('No room for a replacement');
        await user.press('Zone zone-a', 'Drain', 'Next step', /pending$/, 'Zone zone-b').then(check);
        await user.example('On-demand, then spot');
        await user.scale('worker', 4).then(check);
        await user.press('Raw JSON');
        await user.page.locator('.raw').waitFor().then(check);
        await user.example('A blocked drain');
        if (width < 600) await user.press(/^Manifests/).then(check);
      });
    }
  }

  test('switches between light and dark', async (t) => {
    const user = await visit(t);
    const background = () => user.page.evaluate('getComputedStyle(document.body).backgroundColor');
    const light = await background();
    await user.press('Switch between light and dark');
    assert.notEqual(await background(), light);
  });
});
