// One replica of `podballast serve`, and then the real kruise-manager, under the same storms on one control plane.
import { controlPlane } from '../tests/support/control-plane.js';
import { kruise, withKruise } from '../tests/support/kruise.js';
import { install } from '../tests/support/webhook.js';
import { median, table, type Json } from './objects.js';

interface Contestant {
  /** These give the URL anew for each storm, since ours ends in a secret that changes. */
  validate: () => Promise<string>;
  mutate: () => Promise<string>;
  ca: string;
  pid: number;
}

const RUNS = 3;
const FIGURES = [
  ['Admit and commit 499 of 500 evictions, ms', 10],
  ['Place and commit 500 pods, ms', 10],
  ['CPU for a refused delete, µs', 4],
  ['CPU for a refused eviction, µs', 2],
  ['Resident memory in the first storm, MB', 4],
] as const;

async function measure(cluster: Json, { validate, mutate, ca, pid }: Contestant): Promise<number[]> {
  async function storms(command: string, url?: () => Promise<string>): Promise<(figure: string) => number> {
    const results: Json[] = [];
    while (results.length < RUNS) {
      const direct = url ? ['--direct', await url(), '--ca', ca] : [];
      results.push(await cluster.storm(...command.split(' '), '--pid', pid, ...direct));
      console.error(JSON.stringify(results.at(-1)));
      // Clearing up after a storm would slow the next.
      await cluster.kubectl(['wait', '--for=delete', '--timeout=300s', ...(await terminating())]);
    }
    return (figure) => median(results.map((result) => result[figure]));
  }
  async function terminating(): Promise<string[]> {
    const { items } = await cluster.must('GET', '/api/v1/namespaces?fieldSelector=status.phase=Terminating');
    return items.map(({ metadata }: Json) => `namespace/${metadata.name}`);
  }
  const admitted = await storms('evict --replicas 500 --limit 499', validate);
  const placed = await storms('spread --replicas 500 --limit 500', mutate);
  const deletes = await storms('delete --replicas 100 --limit 0 --rounds 100', validate);
  const evictions = await storms('evict --replicas 100 --limit 0 --rounds 100', validate);
  const scaled = await storms('spread --replicas 200 --limit 100');
  const bare = await storms('spread --replicas 200 --bare');
  const figures = [admitted('ms'), placed('ms'), deletes('cpuMicros'), evictions('cpuMicros'), admitted('rssMB')];
  return [...figures, scaled('ms'), bare('ms')];
}

export async function benchWebhook(): Promise<void> {
  const cluster = await controlPlane();
  try {
    const webhook = await install(cluster, {}, { direct: true });
    const { url, child } = await webhook.start();
    const ca = `${cluster.folder}/ca.crt`;
    const ours = await measure(cluster, {
      validate: async () => `${url}${await webhook.path()}`,
      mutate: async () => `${url}${await webhook.path('mutating')}`,
      ca,
      pid: child.pid ?? 0,
    });
    await webhook.uninstall();

    let theirs: number[] = [];
    if (!withKruise.skip) {
      await cluster.kubectl(['delete', 'crd', '--all']);
      const peer = await kruise(cluster);
      await peer.start('WorkloadSpread=true');
      const routes = { validate: async () => peer.url('/validate-pod'), mutate: async () => peer.url('/mutate-pod') };
      theirs = await measure(cluster, { ...routes, ca: peer.ca, pid: peer.pid });
      await peer.stop();
    }
    const slowdown = ([scaled = NaN, bare = NaN]: number[]): string =>
      `${scaled} / ${bare} = ${(scaled / bare).toFixed(2)}`;
    table(
      ['Figure', 'podballast', 'Kruise', 'Kruise, of podballast', 'Target'],
      [
        ...FIGURES.map(([name, target], index) => {
          const [own = NaN, other = NaN] = [ours[index], theirs[index]];
          return [name, own, other, (other / own).toFixed(1), target];
        }),
        [
          'Scale to 200 under a spread, over without, ms',
          slowdown(ours.slice(-2)),
          slowdown(theirs.slice(-2)),
          '',
          'at most 1.35',
        ],
      ],
    );
  } finally {
    await cluster.stop();
  }
}
