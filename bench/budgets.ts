// What a refusal in the webhook costs as its namespace gains budgets that have nothing to do with it.
import { eviction, reviewer } from '../tests/cluster/harness/review.mjs';
import { controlPlane, manifest, until } from '../tests/support/control-plane.js';
import * as k from '../tests/support/objects.js';
import { install } from '../tests/support/webhook.js';
import { heading, median, row } from './measure.js';
import type { Json } from './objects.js';

const PATH = '/apis/policy.kruise.io/v1beta1/namespaces/shop/podunavailablebudgets';
const ROUNDS = 5000;

export async function benchBudgets(): Promise<void> {
  const cluster = await controlPlane();
  try {
    await cluster.namespace('shop');
    await cluster.deploy('shop', k.workload('Deployment', 'web-0', 3));
    const webhook = await install(cluster, {}, { direct: true });
    const { url } = await webhook.start();
    const request = eviction((await cluster.pods('shop'))[0]);
    heading(['Budgets', 'A refusal, µs']);
    let count = 0;
    for (const budgets of [1, 100, 1000]) {
      for (; count < budgets; count++) {
        const budget = k.budget(`web-${count}`, { ...k.byApp(`web-${count}`), maxUnavailable: 0 });
        await cluster.must('POST', PATH, manifest('shop', budget));
      }
      await until('the statuses', async () => (await cluster.must('GET', PATH)).items.every((one: Json) => one.status));
      const [review, times] = [reviewer(`${url}${await webhook.path()}`, `${cluster.folder}/ca.crt`), [] as number[]];
      while (times.length < ROUNDS) {
        const start = performance.now();
        const { status } = await review(request);
        times.push(performance.now() - start);
        if (!status?.message.includes('cannot be evicted')) throw new Error(JSON.stringify(status));
      }
      row([budgets, Math.round(median(times) * 1000)]);
    }
    await webhook.uninstall();
  } finally {
    await cluster.stop();
  }
}
