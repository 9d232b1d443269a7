// `podballast drain` on a real control plane, beside kubectl fetching the same kinds.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { controlPlane, harness, manifest, until } from '../tests/support/control-plane.js';
import * as k from '../tests/support/objects.js';
import { heading, row, timed } from './measure.js';
import { constraints, node, type Json } from './objects.js';

const [NODES, WORKLOADS, PODS_PER_WORKLOAD, NAMESPACES] = [400, 400, 25, 20];
/** What a drain of this cluster lists. */
const KINDS =
  'pods,nodes,namespaces,deployments,replicasets,statefulsets,poddisruptionbudgets,podunavailablebudgets,workloadspreads,' +
  'mutatingwebhookconfigurations,validatingwebhookconfigurations';

function workload(index: number): Json[] {
  const [name, template] = [`web-${index}`, JSON.parse(readFileSync(`${harness}/workload.json`, 'utf8'))];
  template.metadata.labels.app = name;
  Object.assign(template.spec, constraints(index, name));
  return [
    { ...k.workload('Deployment', name, 0), spec: { replicas: PODS_PER_WORKLOAD, ...k.byApp(name), template } },
    k.disruptionBudget(name, { ...k.byApp(name), minAvailable: '80%' }),
  ].map((object) => manifest(`shop-${index % NAMESPACES}`, object));
}

function run(program: string, ...args: string[]): void {
  const { status, stderr } = spawnSync(program, args, { encoding: 'utf8', stdio: ['ignore', 'ignore', 'pipe'] });
  if (status !== 0) throw new Error(`${program}: ${stderr}`);
}

export async function benchLive(): Promise<void> {
  const cluster = await controlPlane();
  try {
    await cluster.installKruiseDefinitions();
    await cluster.must('DELETE', '/api/v1/nodes');
    for (const index of k.range(NODES)) await cluster.must('POST', '/api/v1/nodes', node(index));
    for (const index of k.range(NAMESPACES)) await cluster.namespace(`shop-${index}`);
    await cluster.apply(...k.range(WORKLOADS).flatMap(workload));
    const isSettled = async (): Promise<boolean> => {
      const { items } = await cluster.must('GET', '/apis/policy/v1/poddisruptionbudgets');
      return items.every(({ status }: Json) => status.currentHealthy === PODS_PER_WORKLOAD);
    };
    await until('the pods', isSettled, 1800);
    const [peer = NaN, ...ours] = timed(
      [
        () => run('kubectl', '--cache-dir', `${cluster.folder}/cache`, 'get', KINDS, '-A', '-o', 'json'),
        () => run('dist/podballast', 'drain', 'worker-2'),
        () => run('dist/podballast', 'drain'),
      ],
      1,
      3,
    );
    heading(['Cluster', 'kubectl, s', 'One node, s', 'Every node, s', 'kubectl, of one', 'kubectl, of every']);
    const seconds = [peer, ...ours].map((ms) => (ms / 1000).toFixed(2));
    row([`${WORKLOADS * PODS_PER_WORKLOAD} pods`, ...seconds, ...ours.map((ms) => (peer / ms).toFixed(1))]);
  } finally {
    await cluster.stop();
  }
}
