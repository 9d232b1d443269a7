// What comes into the playground and what leaves it: text, files and requests.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { largeSnapshot } from '../../bench/playground.ts';
import { playground, withChromium } from '../support/browser.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';

const real = readFileSync(`${root}examples/real/cluster.yaml`, 'utf8');
const list = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, 1);
const web = /^Pod web.*, available/;

describe('the playground', withChromium, () => {
  const visit = playground();

  test('opens a real dump, also as PowerShell saves it, and dropped', async (t) => {
    const user = await visit(t);
    await user.open(real);
    const picture = await user.text('.zones');
    assert.match(picture, /cache/);
    await user.example('One pod at a time');
    await user.open(Buffer.from(`\ufeff${real.replaceAll('\n', '\r\n')}`, 'utf16le'));
    assert.equal(await user.text('.zones'), picture);
    await user.example('One pod at a time');
    const dataTransfer = await user.page.evaluateHandle((text) => {
      const transfer = new globalThis.DataTransfer();
      transfer.items.add(new File([text], 'dump.yaml'));
      return transfer;
    }, real);
    await user.page.dispatchEvent('.stage', 'drop', { dataTransfer }).then(user.idle);
    assert.equal(await user.text('.zones'), picture);
  });

  test('opens several files, and a dropped folder', async (t) => {
    const user = await visit(t);
    const set = k.workload('ReplicaSet', 'api', 2);
    const files = {
      'nodes.json': JSON.stringify(k.node('node-0'), null, '\t'),
      'app/set.yaml': `---\n${JSON.stringify(set)}`,
      'app/pods.json': list(...k.podsOf(set)),
      'app/values.yaml': 'replicas: 2',
    };
    mkdirSync(`${user.folder}/app`);
    for (const [name, text] of Object.entries(files)) writeFileSync(`${user.folder}/${name}`, text);
    const check = async () => {
      assert.match(await user.text('.banner'), /Opened 3 files. There is no manifest in \S*values.yaml/);
      assert.match(await user.text('.stage'), /api\s+2\/2.*node-0/s);
      await user.example('One pod at a time');
    };
    const paths = Object.keys(files).map((name) => `${user.folder}/${name}`);
    await user.page.locator('input[type=file]').setInputFiles(paths).then(user.idle).then(check);
    const devtools = await user.page.context().newCDPSession(user.page);
    const data = { items: [], files: [user.folder], dragOperationsMask: 1 };
    for (const type of ['dragEnter', 'dragOver', 'drop'])
      await devtools.send('Input.dispatchDragEvent', { type, x: 700, y: 600, data });
    await user.idle().then(check);
  });

  test('marks bad input on its line, and keeps the text', async (t) => {
    const user = await visit(t);
    await user.replaceText('apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n   labels: b');
    assert.match(await user.text('[role=alert]'), /line 5/);
    assert.match(await user.text('.cm-lintRange-error'), /labels/);
    assert.match(await user.text('.cm-content'), /^apiVersion: v1\n.*labels: b$/s);
  });

  test('puts a lint finding on its line', async (t) => {
    const user = await visit(t);
    await user.example('A blocked drain');
    await user.page.locator('.cm-lintRange-error').first().waitFor();
    assert.equal((await user.page.locator('.cm-lintRange-error').allInnerTexts()).join(''), 'minAvailable: 1');
  });

  test('completes the fields of budgets and spreads', async (t) => {
    const user = await visit(t);
    for (const [text, typed, field] of [
      ['kind: PodUnavailableBudget\nspec:\n  ', 'maxU', 'maxUnavailable'],
      ['kind: WorkloadSpread\nspec:\n  subsets:\n    - ', 'maxR', 'maxReplicas'],
    ]) {
      await user.replaceText(text);
      await user.page.keyboard.type(typed);
      await user.page.getByRole('option', { name: field }).click();
      assert.equal(await user.text('.cm-content'), `${text}${field}: `);
    }
  });

  test('shows names as text', async (t) => {
    const user = await visit(t);
    const name = '<img src=x onerror=alert(1)>';
    const set = k.workload('ReplicaSet', name, 1);
    const zoned = k.node(name, {}, { 'topology.kubernetes.io/zone': name });
    await user.open(list(set, zoned, k.pod(name, set, { node: name })));
    await user.press(/^Pod </, 'Evict', /^Node </, 'Drain');
    assert.ok((await user.text('.walk')).includes(name));
    assert.equal(await user.count('.page img[src=x]'), 0);
  });

  test('works and reloads offline', async (t) => {
    const user = await visit(t);
    await user.page.evaluate('navigator.serviceWorker.ready.then(() => {})');
    await user.page.context().setOffline(true);
    await user.example('A blocked drain');
    await user.page.reload();
    await user.press(web, 'Evict');
    assert.match(await user.text('.verdict'), /Allowed/);
  });

  test('is at most 900 KB gzipped', () => {
    const files = readdirSync(`${root}dist/playground`, { recursive: true, withFileTypes: true });
    const sizes = files
      .filter((f) => f.isFile())
      .map((f) => gzipSync(readFileSync(`${f.parentPath}/${f.name}`)).length);
    assert.ok(sizes.reduce((a, b) => a + b) <= 900_000, String(sizes));
  });

  test('takes a snapshot of 15,000 pods in a worker, draws only a part of it, and searches it', async (t) => {
    const user = await visit(t);
    await user.open(largeSnapshot(500));
    assert.match(await user.text('.search'), /15,000 pods on 500 nodes/);
    assert.equal(user.page.workers().length, 1);
    assert.ok((await user.count('*')) < 5000);
    await user.page.getByLabel('Namespace').selectOption('shop-21');
    assert.equal(await user.count('.workload'), 10);
    await user.page.getByLabel('Search').fill('web321-17').then(user.idle);
    assert.deepEqual([await user.count('.node'), await user.count('.pod')], [1, 1]);
    await user.press(/^Pod web321 17/, 'Evict');
    assert.match(await user.text('.verdict'), /Allowed.*30 of 30/s);
    await user.press('Share');
    assert.match(await user.text('[role=alert]'), /too large for a link/);
  });
});
