// 660 evictions at once in a namespace of 2,000 pods, and what another namespace and the probes feel meanwhile.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { eviction, reviewer } from '../tests/cluster/harness/review.mjs';
import { controlPlane, manifest, until } from '../tests/support/control-plane.js';
import * as k from '../tests/support/objects.js';
import { install } from '../tests/support/webhook.js';
import { heading, isWanted, median, row } from './measure.js';
import type { Json } from './objects.js';
import type { Target } from './probe.js';

const [PODS, EVICTIONS, RUNS] = [2000, 660, 3];
const BUDGETS = '/apis/policy.kruise.io/v1beta1/namespaces/busy/podunavailablebudgets';

/** Its pods are bound already, so that thousands start quickly. */
function deployment(name: string, node: string, replicas: number): Json {
  const workload: Json = k.workload('Deployment', name, replicas, { app: 'web' });
  workload.spec.selector.matchLabels.part = workload.spec.template.metadata.labels.part = name;
  workload.spec.template.spec.nodeName = node;
  return workload;
}

/** The times of the other namespace's answers and of `/healthz`, while `work` runs. */
async function during(
  probe: ChildProcess,
  target: Target,
  work: () => Promise<unknown>,
): Promise<[number[], number[]]> {
  probe.send({ target });
  await sleep(300);
  await work();
  probe.send({});
  return (await once(probe, 'message'))[0];
}

export async function benchBusy(): Promise<void> {
  const cluster = await controlPlane();
  const probe = fork(new URL('probe.ts', import.meta.url));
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
      const target = { url, ca: `${cluster.folder}/ca.crt`, request: other, health: replica.health };
      const review = reviewer(url, target.ca);
      // The API server keeps its connections open, so the handshakes are made first.
      await Promise.all(k.range(EVICTIONS).map(() => review(other)));
      const [idle] = await during(probe, target, () => sleep(1000));
      let [ms, refused] = [NaN, NaN];
      const [meanwhile, probes] = await during(probe, target, async () => {
        const start = performance.now();
        const answers = await Promise.all(victims.slice(0, EVICTIONS).map((pod: Json) => review(eviction(pod))));
        [ms, refused] = [performance.now() - start, answers.filter(({ allowed }: Json) => !allowed).length];
      });
      return [ms, refused, median(idle), Math.max(...meanwhile), Math.max(...probes)];
    }

    const others = ['Another namespace when idle, ms', 'Its slowest answer, ms', 'Slowest `/healthz`, ms'];
    heading(['Option', 'The storm, ms', 'Undecided', ...others]);
    const zoned = k.options({ 'one-at-a-time': 'topology.kubernetes.io/zone' });
    for (const [name, annotations] of Object.entries({ None: {}, '`one-at-a-time`': zoned })) {
      if (!isWanted(name)) continue;
      const runs: number[][] = [];
      while (runs.length < RUNS) runs.push(await storm(annotations));
      const column = (index: number): number[] => runs.map((run) => run[index] ?? NaN);
      const [ms, idle, slowest, probe] = [0, 2, 3, 4].map((index) => median(column(index)).toFixed(1));
      row([name, `${ms}`, Math.max(...column(1)), `${idle}`, `${slowest}`, `${probe}`]);
    }
    await webhook.uninstall();
  } finally {
    probe.kill();
    await cluster.stop();
  }
}
