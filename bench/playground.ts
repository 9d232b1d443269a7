// A large dump in the playground: how long each step takes, and how long the page is frozen meanwhile.
import { launch, serve, visit } from '../tests/support/browser.js';
import { dump } from './objects.js';

export async function benchPlayground(): Promise<void> {
  const [server, browser] = await Promise.all([serve(), launch()]);
  console.log('| Pods | MB | Open, s | Evict, s | Longest freeze, ms |\n|--:|--:|--:|--:|--:|');
  try {
    for (const count of [500, 5000]) {
      const text = dump(count);
      const user = await visit(browser, server.url);
      await user.page.evaluate(`{
        let last = performance.now();
        window.longest = 0;
        setInterval(() => ([longest, last] = [Math.max(longest, performance.now() - last), performance.now()]), 4);
      }`);
      const seconds = async (step: () => Promise<void>): Promise<string> => {
        const start = performance.now();
        await step();
        return ((performance.now() - start) / 1000).toFixed(1);
      };
      const times = [await seconds(() => user.open(text)), await seconds(() => user.press(/^Pod web/, 'Evict'))];
      const freeze = await user.page.evaluate('Math.round(longest)');
      console.log(`| ${[count, (text.length / 1e6).toFixed(0), ...times, freeze].join(' | ')} |`);
      await user.close();
    }
  } finally {
    await Promise.all([server.close(), browser.close()]);
  }
}
