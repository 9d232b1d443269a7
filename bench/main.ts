// usage: ./build.sh bench [TABLE...] [--row PATTERN]
// Prints the tables of docs/speed.md.
import { benchBudgets } from './budgets.js';
import { benchBusy } from './busy.js';
import { benchChurn } from './churn.js';
import { benchDrain } from './drain.js';
import { benchFit } from './fit.js';
import { benchGrowth } from './growth.js';
import { benchHosts, benchKubewarden } from './hosts.js';
import { benchLint } from './lint.js';
import { benchLive } from './live.js';
import { chosen } from './measure.js';
import { benchModule } from './module.js';
import { benchPlayground } from './playground.js';
import { benchWebhook } from './webhook.js';

const benchmarks = {
  module: benchModule,
  drain: benchDrain,
  live: benchLive,
  fit: benchFit,
  lint: benchLint,
  growth: benchGrowth,
  webhook: benchWebhook,
  busy: benchBusy,
  budgets: benchBudgets,
  churn: benchChurn,
  hosts: benchHosts,
  kubewarden: benchKubewarden,
  playground: benchPlayground,
};
const unknown = chosen.find((name) => !(name in benchmarks));
if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(benchmarks).join(', ')}`);
for (const [name, run] of Object.entries(benchmarks)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  console.log(`\n${name}`);
  await run();
}
