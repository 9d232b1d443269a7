// One replica of `podballast serve`, and then the real kruise-manager, under the same storms on one control plane.
import { controlPlane } from '../tests/support/control-plane.js';
import { kruise, withKruise } from '../tests/support/kruise.js';
import { install } from '../tests/support/webhook.js';
import { heading, isWanted, median, row } from './measure.js';
import type { Json } from './objects.js';

interface Contestant {
  /** These give the URL anew for each storm, since ours ends in a secret that changes. */
  validate: () => Promise<string>;
  mutate: () => Promise<string>;
  ca: string;
  pid: number;
}

interface Figure {
  title: string;
  storm: string;
  /** Without it, the requests go through the API server. */
  route?: 'validate' | 'mutate';
  field?: string;
  /** The flag that runs the same storm without either contestant. */
  baseline?: '--bare' | '--native';
}

const RUNS = 3;
const [DRAIN, ADMIT] = ['evict --replicas 200 --limit 199', 'evict --replicas 500 --limit 499'];
const REFUSE = '--replicas 100 --limit 0 --rounds 50';
const FIGURES: Figure[] = [
  { title: '199 evictions, beside no budget, ms', storm: DRAIN, baseline: '--bare' },
  { title: 'The same, beside a PodDisruptionBudget, ms', storm: DRAIN, baseline: '--native' },
  { title: 'Scale to 200, beside no spread, ms', storm: 'spread --replicas 200 --limit 100', baseline: '--bare' },
  { title: 'Admit and commit 499 evictions, ms', storm: ADMIT, route: 'validate' },
  { title: 'Resident memory meanwhile, MB', storm: ADMIT, route: 'validate', field: 'rssMB' },
  { title: 'Place and commit 500 pods, ms', storm: 'spread --replicas 500 --limit 500', route: 'mutate' },
  { title: 'CPU for a refused delete, µs', storm: `delete ${REFUSE}`, route: 'validate', field: 'cpuMicros' },
  { title: 'CPU for a refused eviction, µs', storm: `evict ${REFUSE}`, route: 'validate', field: 'cpuMicros' },
];

/** Measures figures for one contestant. Those that come from the same storm share its runs. */
function measurer(cluster: Json, contestant?: Contestant): (figure: Figure) => Promise<number> {
  const known = new Map<string, Json[]>();
  return async ({ storm, route, field = 'ms', baseline }) => {
    const command = contestant ? storm : `${storm} ${baseline}`;
    const results = known.get(command) ?? [];
    known.set(command, results);
    while (results.length < RUNS) {
      const direct = contestant && route ? ['--direct', await contestant[route](), '--ca', contestant.ca] : [];
      const pid = contestant ? ['--pid', contestant.pid] : [];
      results.push(await cluster.storm(...command.split(' '), ...pid, ...direct));
      console.error(JSON.stringify(results.at(-1)));
      // Clearing up after a storm would slow the next.
      const { items } = await cluster.must('GET', '/api/v1/namespaces?fieldSelector=status.phase=Terminating');
      const terminating = items.map(({ metadata }: Json) => `namespace/${metadata.name}`);
      await cluster.kubectl(['wait', '--for=delete', '--timeout=300s', ...terminating]);
    }
    return median(results.map((result) => result[field]));
  };
}

export async function benchWebhook(): Promise<void> {
  const figures = FIGURES.filter(({ title }) => isWanted(title));
  const cluster = await controlPlane();
  try {
    const [bare, baselines, ours] = [measurer(cluster), [] as number[], [] as number[]];
    for (const figure of figures) baselines.push(figure.baseline ? await bare(figure) : NaN);

    const webhook = await install(cluster, {}, { direct: true });
    const { url, child } = await webhook.start();
    const own = measurer(cluster, {
      validate: async () => `${url}${await webhook.path()}`,
      mutate: async () => `${url}${await webhook.path('mutating')}`,
      ca: `${cluster.folder}/ca.crt`,
      pid: child.pid ?? 0,
    });
    for (const figure of figures) ours.push(await own(figure));
    await webhook.uninstall();

    await cluster.kubectl(['delete', 'crd', '--all']);
    const peer = withKruise.skip ? undefined : await kruise(cluster);
    await peer?.start('WorkloadSpread=true');
    const other =
      peer &&
      measurer(cluster, {
        validate: async () => peer.url('/validate-pod'),
        mutate: async () => peer.url('/mutate-pod'),
        ca: peer.ca,
        pid: peer.pid,
      });
    heading(['Figure', 'podballast', 'Kruise', 'Kruise, of podballast', 'The baseline', 'podballast, of it']);
    for (const [index, figure] of figures.entries()) {
      const [one = NaN, baseline = NaN, theirs = NaN] = [ours[index], baselines[index], await other?.(figure)];
      const cells = [one, theirs, (theirs / one).toFixed(1), baseline, (one / baseline).toFixed(2)];
      row([figure.title, ...cells.map((cell) => (isNaN(Number(cell)) ? '' : cell))]);
    }
    await peer?.stop();
  } finally {
    await cluster.stop();
  }
}
