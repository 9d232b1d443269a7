// usage: ./build.sh bench [module] [drain] [kubewarden] [playground]    Prints the tables of docs/speed.md.
import { benchDrain } from './drain.js';
import { benchKubewarden } from './kubewarden.js';
import { benchModule } from './module.js';
import { benchPlayground } from './playground.js';
import { benchWebhook } from './webhook.js';

const benchmarks = { module: benchModule, drain: benchDrain, kubewarden: benchKubewarden, webhook: benchWebhook, playground: benchPlayground };
const chosen = process.argv.slice(2);
for (const [name, run] of Object.entries(benchmarks)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  console.log(`\n${name}\n`);
  await run();
}
