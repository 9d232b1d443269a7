// 660 evictions at once in a namespace of 2,000 pods, and what another namespace and the probes feel meanwhile.
import { setTimeout as sleep } from 'node:timers/promises';
import { eviction, reviewer } from '../tests/cluster/harness/review.mjs';
import { controlPlane, manifest, until } from '../tests/support/control-plane.js';
import * as k from '../tests/support/objects.js';
import { install } from '../tests/support/webhook.js';
import { median, table, type Json } from './objects.js';

const [PODS, EVICTIONS, RUNS] = [2000, 660, 3];
const BUDGETS = '/apis/policy.kruise.io/v1beta1/namespaces/busy/podunavailablebudgets';

/** Its pods are bound already, so that thousands start quickly. */
function deployment(name: string, node: string, replicas: number): Json {
  const workload: Json = k.workload('Deployment', name, replicas, { app: 'web' });
  workload.spec.selector.matchLabels.part = workload.spec.template.metadata.labels.part = name;
  workload.spec.template.spec.nodeName = node;
  return workload;
}

/** Calls `probe` one time after another until `stop` settles, and gives each call's time in ms. */
async function times(probe: () => Promise<unknown>, stop: Promise<unknown>): Promise<number[]> {
  const [all, state] = [[] as number[], { isOver: false }];
  void stop.then(() => (state.isOver = true));
  for (; !state.isOver; await sleep(5)) {
    const start = performance.now();
    await probe();
    all.push(performance.now() - start);
  }
  return all;
}

export async function benchBusy(): Promise<void> {
  const cluster = await controlPlane();
  try {
    for (const namespace of ['busy', 'quiet']) await cluster.namespace(namespace);
    const parts = k.range(3).map((i: number) => deployment(`web-${i}`, `node-${i}`, Math.floor((PODS + i) / 3)));
    for (const part of parts) await cluster.deploy('busy', part);
    await cluster.deploy('quiet', k.workload('Deployment', 'web', 3));
    const webhook = await install(cluster, {}, { direct: true });
    const replica = await webhook.start();
    await cluster.apply(manifest('quiet', k.budget('web', { ...k.byApp('web'), maxUnavailable: 0 })));
    const victims = (await cluster.pods('busy')).filter(({ spec }: Json) => spec.nodeName === 'node-0');
    const other = eviction((await cluster.pods('quiet'))[0]);

    async function storm(annotations: Json): Promise<number[]> {
      await cluster.call('DELETE', `${BUDGETS}/web`);
      await cluster.apply(
        manifest('busy', k.budget('web', { ...k.byApp('web'), maxUnavailable: '100%' }, annotations)),
      );
      await cluster.must('PATCH', `${BUDGETS}/web`, { spec: { maxUnavailable: EVICTIONS } });
      await until(
        'the status',
        async () => (await cluster.must('GET', `${BUDGETS}/web`)).status?.observedGeneration === 2,
      );
      const url = `${replica.url}${await webhook.path()}`;
      const [review, reviewOther] = [0, 1].map(() => reviewer(url, `${cluster.folder}/ca.crt`)) as Json;
      // The API server keeps its connections open, so the handshakes are made first.
      await Promise.all(k.range(EVICTIONS).map(() => review(other)));
      const idle = await times(() => reviewOther(other), sleep(1000));
      const start = performance.now();
      const answers = Promise.all(victims.slice(0, EVICTIONS).map((pod: Json) => review(eviction(pod))));
      const [ms, meanwhile, probes] = await Promise.all([
        answers.then(() => performance.now() - start),
        times(() => reviewOther(other), answers),
        times(() => replica.get('/healthz'), answers),
      ]);
      const refused = (await answers).filter(({ allowed }: Json) => !allowed).length;
      return [ms, refused, median(idle), Math.max(...meanwhile), Math.max(...probes)];
    }

    const rows = [];
    const zoned = k.options({ 'one-at-a-time': 'topology.kubernetes.io/zone' });
    for (const [name, annotations] of Object.entries({ None: {}, '`one-at-a-time`': zoned })) {
      const runs: number[][] = [];
      while (runs.length < RUNS) runs.push(await storm(annotations));
      const column = (index: number): number[] => runs.map((run) => run[index] ?? NaN);
      const [ms, idle, slowest, probe] = [0, 2, 3, 4].map((index) => median(column(index)).toFixed(1));
      rows.push([name, `${ms}`, Math.max(...column(1)), `${idle}`, `${slowest}`, `${probe}`]);
    }
    const others = ['Another namespace when idle, ms', 'Its slowest answer, ms', 'Slowest `/healthz`, ms'];
    table(['Option', 'The storm, ms', 'Undecided', ...others], rows);
    await webhook.uninstall();
  } finally {
    await cluster.stop();
  }
}
