// The built playground, served on loopback and opened in Chromium.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, before } from 'node:test';
import { chromium } from 'playwright-core';
import { preview } from 'vite';
import { needing, root } from './module.js';

const program = process.env.CHROMIUM ?? 'chromium';
export const withChromium = needing(program);

export async function serve() {
  const server = await preview({
    root: `${root}playground`,
    logLevel: 'silent',
    preview: { host: '127.0.0.1', port: 0 },
  });
  return { url: server.resolvedUrls.local[0], close: () => server.close() };
}

export const launch = () =>
  chromium.launch({ executablePath: execFileSync('sh', ['-c', 'command -v "$0"', program]).toString().trim() });

/** A visitor with a profile of their own. Every step waits until the page has answered. */
export async function visit(browser, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  const [requests, errors] = [[], []];
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  context.on('request', (request) => requests.push(request.url()));
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  const idle = async () => {
    await page.evaluate(() => new Promise((resolve) => globalThis.requestAnimationFrame(resolve)));
    await page.locator('.page[aria-busy=false]').waitFor({ timeout: 120_000 });
    await page.locator('[aria-busy=true]').waitFor({ state: 'detached' });
  };
  const button = (name) => page.getByRole('button', { name, exact: typeof name === 'string' }).first();
  const user = {
    page,
    folder,
    requests,
    errors,
    idle,
    button,
    close: () => context.close().then(() => rmSync(folder, { recursive: true })),
    text: (selector) => page.locator(selector).first().innerText(),
    count: (selector) => page.locator(selector).count(),
    async press(...names) {
      for (const name of names) await button(name).click().then(idle);
    },
    example: (label) => page.getByLabel('Example', { exact: true }).selectOption({ label }).then(idle),
    async open(content) {
      const file = `${folder}/dump.yaml`;
      writeFileSync(file, content);
      await page.locator('input[type=file]').setInputFiles(file).then(idle);
    },
    async replaceText(text) {
      await page.locator('.cm-content').click();
      await page.keyboard.press('Control+a');
      await page.keyboard.insertText(text);
    },
    async walkToEnd() {
      while (await button('Next step').isEnabled()) await user.press('Next step');
    },
    async scale(workload, replicas) {
      await page.locator('.workload', { hasText: workload }).click();
      await page.getByRole('spinbutton', { name: 'Replicas' }).fill(String(replicas));
      await user.press('Scale');
    },
  };
  await page.goto(url);
  await page.locator('.cluster, [role=alert]').first().waitFor({ state: 'attached' });
  await idle();
  return user;
}

/** For a suite: gives each test a visitor, and checks that no request left the page and nothing was thrown. */
export function playground() {
  let server, browser;
  before(async () => ([server, browser] = await Promise.all([serve(), launch()])));
  after(() => Promise.all([server.close(), browser.close()]));
  return async (t, fragment = '', options = {}) => {
    const user = await visit(browser, server.url + fragment, options);
    t.after(async () => {
      await user.close();
      assert.deepEqual([...user.errors, ...user.requests.filter((url) => !url.startsWith(server.url))], []);
    });
    return user;
  };
}
