// A large snapshot in the playground: how long each step takes, and how long the page is frozen meanwhile.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { launch, serve, visit } from '../tests/support/browser.js';
import { root } from '../tests/support/module.js';
import { writeSnapshot } from './drain.js';
import { heading, row } from './measure.js';

/** What `podballast snapshot` makes of a cluster with 30 pods to a node, in 50 namespaces. */
export function largeSnapshot(nodes: number): Buffer {
  const folder = mkdtempSync(`${tmpdir()}/podballast-`);
  try {
    writeSnapshot(`${folder}/dump.json`, nodes, 50);
    return execFileSync(`${root}dist/podballast`, ['snapshot', '-f', `${folder}/dump.json`], { maxBuffer: 1 << 30 });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function benchPlayground(): Promise<void> {
  const snapshot = largeSnapshot(500);
  const [server, browser] = await Promise.all([serve(), launch()]);
  try {
    const user = await visit(browser, server.url);
    const { page, press, idle } = user;
    await page.evaluate(`{
      let last = performance.now();
      setInterval(() => ([longest, last] = [Math.max(longest, performance.now() - last), performance.now()]), 4);
      window.longest = 0;
    }`);
    const steps: Record<string, () => Promise<unknown>> = {
      [`Open ${(snapshot.length / 1e6).toFixed(0)} MB`]: () => user.open(snapshot),
      Search: () => page.getByLabel('Search').pressSequentially('web32').then(idle),
      'Filter by namespace': () => page.getByLabel('Namespace').selectOption('shop-21').then(idle),
      'Evict a pod': () => press(/^Pod web/, 'Evict'),
      'Plan the drain of a zone': () => press(/^Zone /, 'Drain'),
      'Play its first wave': () => press('Next step'),
      'Plan its loss, and play that': () => press('If lost instead', 'Next step'),
      'Show the raw JSON': () => press('Raw JSON').then(() => page.locator('.raw').waitFor({ timeout: 120_000 })),
    };
    heading(['Step', 'Time, s', 'Longest freeze, ms']);
    for (const [name, step] of Object.entries(steps)) {
      await page.evaluate('longest = 0');
      const start = performance.now();
      await step();
      row([name, ((performance.now() - start) / 1000).toFixed(1), await page.evaluate('Math.round(longest)')]);
    }
  } finally {
    await Promise.all([server.close(), browser.close()]);
  }
}
