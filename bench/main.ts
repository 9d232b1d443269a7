// usage: ./build.sh bench [module] [drain]    Prints the tables of docs/speed.md.
import { benchDrain } from './drain.js';
import { benchModule } from './module.js';

const benchmarks = { module: benchModule, drain: benchDrain };
const chosen = process.argv.slice(2);
for (const [name, run] of Object.entries(benchmarks)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  console.log(`\n${name}\n`);
  run();
}
