// Editing in the playground: what follows from the text, and that the text is never lost.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { playground, withChromium } from '../support/browser.js';
import { root } from '../support/module.js';

const read = (file) => readFileSync(`${root}examples/clusters/${file}.yaml`, 'utf8');
const lines = (user) => user.page.locator('.cm-line').allTextContents();

describe('editing in the playground', withChromium, () => {
  const visit = playground();

  test("has pods follow a Deployment's replicas", async (t) => {
    const user = await visit(t);
    await user.replaceText(read('01-one-at-a-time').replace('replicas: 8', 'replicas: 12')).then(user.idle);
    assert.match(await user.text('.workloads'), /web\s+12\/12/);
    await user.scale('web', 4);
    assert.match(await user.text('.workloads'), /web\s+4\/4/);
  });

  test("gives a CloneSet's new image a rollout, also in a link", async (t) => {
    const user = await visit(t);
    await user.replaceText(read('05-stuck-rollout').replace('game:2', 'game:3')).then(user.idle);
    await user.press(/^CloneSet game/, 'Play rollout', 'Share');
    const other = await visit(t, new URL(user.page.url()).hash);
    await other.walkToEnd();
    assert.match(await other.text('.walk'), /Finished.*5 of 5 pods at the new revision/s);
  });

  test('keeps the text and the theme through a reload, a link and Back, in this browser alone', async (t) => {
    const [user, mine] = [await visit(t), `# Mine.\n${read('03-percentage-rounds')}`];
    const shows = async (title, step) => {
      await step;
      await user.page.locator('.cm-line', { hasText: title }).waitFor().then(user.idle);
      assert.equal(await user.page.evaluate('getComputedStyle(document.documentElement).colorScheme'), 'dark');
    };
    await user.press('Share');
    const link = user.page.url();
    await user.press('Switch between light and dark');
    await user.replaceText(mine);
    await user.page.waitForURL(({ hash }) => hash === '');
    await shows('# Mine.', user.page.reload());
    await shows('# One pod at a time', user.page.goto(link));
    await shows('# Mine.', user.page.goBack());
    await user.example('A blocked drain');
    await shows('# A blocked drain', user.page.reload());
    await user.example('Your manifests');
    await user.press('Share');
    await shows('# Mine.', user.page.reload());
    assert.equal((await lines(await visit(t)))[0], '# One pod at a time');
  });

  test('completes a field in the middle of a line, and leaves Enter to start a new one', async (t) => {
    const user = await visit(t);
    const { keyboard } = user.page;
    const offered = (name) => user.page.getByRole('option', { name, exact: true }).waitFor();
    await user.replaceText('kind: PodUnavailableBudget\nspec:\n  minAvailable: 1');
    for (let left = 'inAvailable: 1'.length; left > 0; left--) await keyboard.press('ArrowLeft');
    await keyboard.type('axU');
    await user.page.getByRole('option', { name: 'maxUnavailable' }).click();
    assert.equal((await lines(user))[2], '  maxUnavailable: 1');

    await user.replaceText('kind: ');
    await keyboard.type('Pod');
    await offered('PodDisruptionBudget');
    await keyboard.press('Enter', { delay: 100 });
    assert.deepEqual(await lines(user), ['kind: Pod', '']);

    await keyboard.type('metad');
    await offered('metadata').then(() => user.page.waitForTimeout(100));
    await keyboard.press('Tab');
    assert.equal((await lines(user))[1], 'metadata: ');
  });

  test('marks a misspelt field, with the nearest spelling', async (t) => {
    const user = await visit(t);
    await user.replaceText(read('03-percentage-rounds').replace('matchLabels', 'matchLabel')).then(user.idle);
    assert.match(await user.text('.problems'), /unknown-field.*matchLabels/s);
    assert.match(await user.text('.cm-lintRange-error'), /matchLabel/);
  });

  test('says in a sentence why a move or an edit cannot be made', async (t) => {
    const user = await visit(t);
    await user.scale('web', 5000);
    assert.match(
      await user.text('[role=alert]'),
      /^✕ That cannot be done: ReplicaSet web-5f7c would go from 8 to 5000 pods/,
    );
    assert.equal(await user.count('.pod'), 11);
    await user.replaceText(read('01-one-at-a-time').replace('replicas: 8', 'replicas: 5000')).then(user.idle);
    assert.match(await user.text('.problems'), /The pods do not follow the specs/);
  });
});
