// A large dump in the playground: how long each step takes, and how long the page is frozen meanwhile.
import { launch, serve, visit } from '../tests/support/browser.js';
import { copies, find } from './objects.js';

export async function benchPlayground(): Promise<void> {
  const [server, browser] = await Promise.all([serve(), launch()]);
  console.log('| Pods | MB | Open, s | Evict, s | Longest freeze, ms |\n|--:|--:|--:|--:|--:|');
  try {
    for (const count of [500, 5000]) {
      const owners = ['Deployment', 'ReplicaSet'].map((kind) => find(kind, 'web'));
      for (const owner of owners) owner.spec.replicas = count;
      const items = [...owners, find('PodUnavailableBudget', 'web'), ...copies(find('Pod', 'web'), count)];
      const dump = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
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
      const times = [await seconds(() => user.open(dump)), await seconds(() => user.press(/^Pod web/, 'Evict'))];
      const freeze = await user.page.evaluate('Math.round(longest)');
      console.log(`| ${[count, (dump.length / 1e6).toFixed(0), ...times, freeze].join(' | ')} |`);
      await user.close();
    }
  } finally {
    await Promise.all([server.close(), browser.close()]);
  }
}
