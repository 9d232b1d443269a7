// The scheduler's rules here, beside the real kube-scheduler's own times for the same pods on the same nodes.
import { execFileSync } from 'node:child_process';
import { controlPlane, freePorts, until } from '../tests/support/control-plane.js';
import { range } from '../tests/support/objects.js';
import { heading, median, row } from './measure.js';
import { constraints, find, node, type Json } from './objects.js';

const [NODES, PODS, PODS_PER_WORKLOAD, DRAINED] = [1000, 10_000, 20, 50];
const NAMESPACE = 'bench';
const POD_PATH = `/api/v1/namespaces/${NAMESPACE}/pods`;
const { containers, volumes } = find('Pod', 'web').spec;

const nodeOf = (index: number): number => (index * 7919) % NODES;

function pod(index: number, isReplacement: boolean): Json {
  const workload = Math.floor(index / PODS_PER_WORKLOAD);
  const app = `web-${workload}`;
  const nodeName = isReplacement ? undefined : `worker-${nodeOf(index)}`;
  return {
    metadata: { name: `${app}-${index}${isReplacement ? '-new' : ''}`, labels: { app } },
    spec: { containers, volumes, nodeName, ...constraints(workload, app) },
  };
}

async function eachOf<T>(items: T[], act: (item: T) => Promise<unknown>): Promise<void> {
  const queue = items.values();
  await Promise.all(
    range(16).map(async () => {
      for (const item of queue) await act(item);
    }),
  );
}

/** The scheduler's mean microseconds for a pod at one extension point. */
function meanOf(metrics: string, point: string): number {
  const total = (part: string): number =>
    metrics
      .split('\n')
      .filter((line) =>
        line.startsWith(`scheduler_framework_extension_point_duration_seconds_${part}{extension_point="${point}"`),
      )
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  return (total('sum') / total('count')) * 1e6;
}

export async function benchFit(): Promise<void> {
  // The control plane takes the first three.
  const port = (await freePorts(4)) + 3;
  process.env.SCHEDULER_PORT = `${port}`;
  const cluster = await controlPlane();
  delete process.env.SCHEDULER_PORT;
  let context: Json;
  let metrics: string;
  const evicted = range(PODS).filter((index: number) => nodeOf(index) < DRAINED);
  try {
    await cluster.namespace(NAMESPACE);
    await cluster.hold(NAMESPACE);
    await cluster.must('DELETE', '/api/v1/nodes');
    await eachOf(range(NODES), (index: number) =>
      cluster.must('POST', '/api/v1/nodes', { ...node(index), spec: { unschedulable: index < DRAINED } }),
    );
    await eachOf(range(PODS), (index: number) => cluster.must('POST', POD_PATH, pod(index, false)));
    const nodes = (await cluster.must('GET', '/api/v1/nodes')).items;
    context = { nodes, pods: await cluster.pods(NAMESPACE), spreads: [] };
    // One at a time, so that the API server does not compete with the scheduler for a core.
    for (const index of evicted) {
      await cluster.must('DELETE', `${POD_PATH}/${pod(index, false).metadata.name}`, { gracePeriodSeconds: 0 });
      const { name } = (await cluster.must('POST', POD_PATH, pod(index, true))).metadata;
      await until(`a node for ${name}`, async () => (await cluster.must('GET', `${POD_PATH}/${name}`)).spec.nodeName);
    }
    const curl = ['-fsS', '--noproxy', '*', '--cacert', `${cluster.folder}/ca.crt`];
    metrics = execFileSync('curl', [...curl, `https://127.0.0.1:${port}/metrics`], { encoding: 'utf8' });
  } finally {
    await cluster.stop();
  }

  const output = execFileSync('cargo', ['run', '-q', '--locked', '--release', '--example', 'fit'], {
    input: JSON.stringify(context),
    encoding: 'utf8',
  });
  const rounds = output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as [number, number, number]);
  if (rounds.some(([, , placed]) => placed !== evicted.length)) throw new Error('a pod found no node');
  const theirs = meanOf(metrics, 'PreFilter') + meanOf(metrics, 'Filter');
  const perPod = (seconds: number[]): number => (median(seconds) / evicted.length) * 1e6;
  const print = (title: string, ours: number): void =>
    row([title, ...[theirs, ours].map((time) => time.toFixed(0)), (theirs / ours).toFixed(1)]);
  heading(['For each pod', 'kube-scheduler, µs', 'podballast, µs', 'kube-scheduler, of podballast']);
  print('Filtering every node', perPod(rounds.map(([, placing]) => placing)));
  print('With its share of building the model', perPod(rounds.map(([building, placing]) => building + placing)));
}
