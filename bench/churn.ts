// The webhook's resident memory while namespaces, budgets, spreads and pods keep coming and going.
import { controlPlane } from '../tests/support/control-plane.js';
import { install } from '../tests/support/webhook.js';
import { heading, residentMegabytes, row } from './measure.js';

const [MINUTES, MINUTES_PER_ROW] = [20, 2];
const STORMS = ['evict', 'delete', 'spread'];

export async function benchChurn(): Promise<void> {
  const cluster = await controlPlane();
  try {
    const webhook = await install(cluster);
    const replica = await webhook.start();
    heading(['Minutes', 'Namespaces so far', 'Decisions so far', 'Resident, MB']);
    const start = Date.now();
    for (let [minutes, storms] = [MINUTES_PER_ROW, 0]; minutes <= MINUTES; minutes += MINUTES_PER_ROW) {
      // Each storm makes a namespace of its own, fills it, and deletes it.
      while (Date.now() - start < minutes * 60_000)
        await cluster.storm(STORMS[storms++ % STORMS.length], '--replicas', 30, '--limit', 10);
      row([minutes, storms, await replica.metric('decisions_total'), residentMegabytes(replica.child).toFixed(1)]);
    }
    await webhook.uninstall();
  } finally {
    await cluster.stop();
  }
}
