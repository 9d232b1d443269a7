// One request at a time through the webhook and the real policy-server, as a namespace on a real control plane grows.
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { creation, eviction, reviewer } from '../tests/cluster/harness/review.mjs';
import { controlPlane, harness, manifest, until } from '../tests/support/control-plane.js';
import * as k from '../tests/support/objects.js';
import { policyServer } from '../tests/support/policy-server.js';
import { install } from '../tests/support/webhook.js';
import { listAlone } from './list-alone.js';
import { median, SIZES, table, type Json } from './objects.js';

type Row = (string | number)[];
const NAMESPACE = 'bench';
const APPS = `/apis/apps/v1/namespaces/${NAMESPACE}`;
const ROUNDS = 121;

const template: Json = JSON.parse(readFileSync(`${harness}/workload.json`, 'utf8'));
const web: Json = k.workload('Deployment', 'web', 0);
const budget: Json = k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 1 });
const spread: Json = k.spread('web', {
  targetRef: k.refTo(web),
  subsets: [{ name: 'a', maxReplicas: 20_000 }, { name: 'b' }],
});

/** A Deployment whose pods are bound and placed already, so that thousands start quickly. */
function deployment(name: string, replicas: number): Json {
  const own = structuredClone(template);
  const placed = { [k.PLACEMENT]: '{"name":"web","subset":"a"}', 'controller.kubernetes.io/pod-deletion-cost': '200' };
  Object.assign(own.metadata.annotations, placed);
  [own.metadata.labels.app, own.spec.nodeName] = [name, 'node-0'];
  return { ...k.workload('Deployment', name, replicas), spec: { replicas, ...k.byApp(name), template: own } };
}

/** The median time of each URL's answer, in ms. They take turns. */
async function latencies(cluster: Json, request: Json, ...urls: string[]): Promise<number[]> {
  const routes = urls.map((url) => ({ review: reviewer(url, `${cluster.folder}/ca.crt`), times: [] as number[] }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const { review, times } of routes) {
      const start = performance.now();
      const response = await review(request);
      times.push(performance.now() - start);
      if (!response.allowed || response.warnings) throw new Error(JSON.stringify(response));
    }
  }
  return routes.map(({ times }) => median(times));
}

async function requests(cluster: Json): Promise<{ budget: Json; spread: Json }> {
  const own = 'labelSelector=app%3Dweb&limit=1';
  const [pod] = (await cluster.must('GET', `/api/v1/namespaces/${NAMESPACE}/pods?${own}`)).items;
  const [replicaSet] = (await cluster.must('GET', `${APPS}/replicasets?${own}`)).items;
  delete replicaSet.spec.template.metadata.annotations;
  return { budget: { ...eviction(pod), dryRun: true }, spread: { ...creation(replicaSet), dryRun: true } };
}

async function inKubewarden(cluster: Json, shape: string): Promise<Row[]> {
  const known = [web, k.pod('web-0', web), budget, spread];
  const samples = { budget: k.eviction(known[1]), spread: k.creation(k.newPod(web)) };
  const floors = Object.entries(samples).map(([name, request]) => {
    writeFileSync(`${cluster.folder}/${name}.wasm`, listAlone(name, request, known, NAMESPACE));
    return [`${name}-list`, `${cluster.folder}/${name}.wasm`];
  });
  const server = await policyServer(cluster, Object.fromEntries(floors));
  await cluster.kubectl(['delete', 'mutatingwebhookconfigurations,validatingwebhookconfigurations', '--all']);
  const rows = [];
  for (const [name, request] of Object.entries(await requests(cluster))) {
    const [decision = NaN, list = NaN] = await latencies(
      cluster,
      request,
      server.url(name),
      server.url(`${name}-list`),
    );
    rows.push([name, shape, list.toFixed(1), decision.toFixed(1), (decision / list).toFixed(2)]);
  }
  await server.stop();
  return rows;
}

/** The median time of the leader's count with `rule` alone in the namespace, in ms. */
async function reconciling(cluster: Json, replica: Json, rule: Json, other: Json): Promise<string> {
  await cluster.kubectl(['delete', '-n', NAMESPACE, other.kind, 'web']);
  await cluster.apply(manifest(NAMESPACE, rule));
  await sleep(2000);
  const read = async (): Promise<number[]> =>
    Promise.all(['sum', 'count'].map((part) => replica.metric(`reconcile_seconds_${part}`)));
  const times = [];
  for (const round of k.range(21)) {
    const [sum = NaN, count = NaN] = await read();
    await cluster.must('PATCH', `${APPS}/deployments/web`, { metadata: { labels: { round: `${round}` } } });
    await sleep(200);
    const [sumAfter = NaN, countAfter = NaN] = await read();
    times.push((1000 * (sumAfter - sum)) / (countAfter - count));
  }
  return median(times).toFixed(2);
}

async function inWebhook(cluster: Json, shape: string): Promise<Row> {
  const webhook = await install(cluster, {}, { direct: true });
  const replica = await webhook.start();
  await webhook.leader();
  await sleep(5000);
  const { budget: evict, spread: create } = await requests(cluster);
  const times = [
    ...(await latencies(cluster, evict, `${replica.url}/validate`)),
    ...(await latencies(cluster, create, `${replica.url}/mutate`)),
  ];
  const counts = [
    await reconciling(cluster, replica, budget, spread),
    await reconciling(cluster, replica, spread, budget),
  ];
  const resident = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${replica.child.pid}/status`, 'utf8'))?.[1];
  await webhook.uninstall();
  await cluster.apply(manifest(NAMESPACE, budget));
  return [shape, ...times.map((time) => time.toFixed(2)), ...counts, Math.round(Number(resident) / 1024)];
}

export async function benchHosts(): Promise<void> {
  const cluster = await controlPlane();
  const [kubewarden, webhook]: [Row[], Row[]] = [[], []];
  try {
    await cluster.installKruiseDefinitions();
    await cluster.namespace(NAMESPACE);
    await cluster.apply(...[budget, spread].map((object) => manifest(NAMESPACE, object)));
    const [small = 0, usual = 0, large = 0] = SIZES;
    for (const [pods, others] of [
      [small, 0],
      [usual, 99],
      [usual, 0],
      [large, 0],
    ] as const) {
      await cluster.kubectl(['delete', 'deployments', '-n', NAMESPACE, '--field-selector=metadata.name!=web']);
      const names = ['web', ...k.range(others).map((index) => `other-${index}`)];
      await cluster.apply(...names.map((name) => manifest(NAMESPACE, deployment(name, pods / names.length))));
      const count = async (query: string): Promise<number> => {
        const { items, metadata } = await cluster.must('GET', query);
        return metadata.remainingItemCount
          ? metadata.remainingItemCount + 1
          : items.reduce((sum: number, { status }: Json) => sum + (status.readyReplicas ?? 0), 0);
      };
      const paths = [`${APPS}/deployments`, `/api/v1/namespaces/${NAMESPACE}/pods?limit=1`];
      await until(
        'the pods',
        async () => (await sleep(1000), (await Promise.all(paths.map(count))).every((found) => found === pods)),
        1800,
      );
      await sleep(5000);
      const shape = others > 0 ? `${pods}, of ${names.length} workloads` : `${pods}`;
      if (process.env.POLICY_SERVER) kubewarden.push(...(await inKubewarden(cluster, shape)));
      webhook.push(await inWebhook(cluster, shape));
    }
  } finally {
    table(['Policy', 'Pods', 'The list alone, ms', 'A decision, ms', 'Ratio'], kubewarden);
    table(
      ['Pods', 'Evict, ms', 'Place, ms', 'Reconcile a budget, ms', 'Reconcile a spread, ms', 'Resident, MB'],
      webhook,
    );
    await cluster.stop();
  }
}
