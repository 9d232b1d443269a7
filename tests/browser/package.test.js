// The npm package in a browser, with no bundler.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { launch, withChromium } from '../support/browser.js';
import { root } from '../support/module.js';

test('the package runs from index.js and its wasm alone', withChromium, async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.route('**', (route) => {
    const file = new URL(route.request().url()).pathname.slice(1);
    if (['index.js', 'podballast.wasm'].includes(file)) return route.fulfill({ path: `${root}npm/dist/${file}` });
    return route.fulfill({ contentType: 'text/html', body: '' });
  });
  await page.goto('http://localhost/');
  const message = await page.evaluate(
    async (text) => {
      const { drain, readManifests } = await import('/index.js');
      const context = { ...readManifests(text).context, now: new Date().toISOString() };
      return drain({ nodes: ['node-2'], context }).message;
    },
    readFileSync(`${root}examples/real/cluster.yaml`, 'utf8'),
  );
  assert.match(message, /cache-\S+ can never leave/);
});
