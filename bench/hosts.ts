// One request at a time through the webhook and the real policy-server, as a namespace on a real control plane grows.
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { creation, eviction, reviewer } from '../tests/cluster/harness/review.mjs';
import { controlPlane, harness, manifest, until } from '../tests/support/control-plane.js';
import { kruise, withKruise } from '../tests/support/kruise.js';
import * as k from '../tests/support/objects.js';
import { policyServer } from '../tests/support/policy-server.js';
import { install } from '../tests/support/webhook.js';
import { listAlone } from './list-alone.js';
import { heading, isWanted, median, residentMegabytes, row, type Row } from './measure.js';
import { SIZES, type Json } from './objects.js';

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

const pinned: Json = k.running(k.pod('web-0', web), 'app@sha256:1', 'app@sha256:1');

/** For these the policies list every field that they may read of a pod that is not being adopted or given a sidecar. */
const NEEDING_ALL_FIELDS: Json[] = [
  web,
  { ...pinned, metadata: { ...pinned.metadata, generation: 2 } },
  budget,
  {
    ...spread,
    spec: { ...spread.spec, scheduleStrategy: { type: 'Adaptive', adaptive: { rescheduleCriticalSeconds: 30 } } },
  },
];

/** A Deployment whose pods are bound and placed already, so that thousands start quickly. */
function deployment(name: string, replicas: number): Json {
  const own = structuredClone(template);
  const placed = { [k.PLACEMENT]: '{"name":"web","subset":"a"}', 'controller.kubernetes.io/pod-deletion-cost': '200' };
  Object.assign(own.metadata.annotations, placed);
  [own.metadata.labels.app, own.spec.nodeName] = [name, 'node-0'];
  return { ...k.workload('Deployment', name, replicas), spec: { replicas, ...k.byApp(name), template: own } };
}

/** Under Kubewarden a new pod waits for a moment whenever the places' names change, which is a whole decision too. */
const isDecided = ({ allowed, warnings, status }: Json): boolean =>
  !warnings && (allowed || /waits for its place/.test(status.message));

/** The median time of each URL's answer, in ms. They take turns. */
async function latencies(cluster: Json, request: Json, ...urls: string[]): Promise<number[]> {
  const routes = urls.map((url) => ({ review: reviewer(url, `${cluster.folder}/ca.crt`), times: [] as number[] }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const { review, times } of routes) {
      const start = performance.now();
      const response = await review(request);
      times.push(performance.now() - start);
      if (!isDecided(response)) throw new Error(JSON.stringify(response));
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

const beside = (decision: number, floor: number): Row => [floor.toFixed(1), (decision / floor).toFixed(2)];

async function inKubewarden(cluster: Json, shape: string): Promise<Row[]> {
  const samples = { budget: k.eviction(k.pod('web-0', web)), spread: k.creation(k.newPod(web)) };
  const known = [web, k.pod('web-0', web), budget, spread];
  const floors = Object.entries(samples).flatMap(([name, request]) =>
    Object.entries({ all: NEEDING_ALL_FIELDS, own: known }).map(([fields, objects]) => {
      const file = `${cluster.folder}/${name}-${fields}.wasm`;
      writeFileSync(file, listAlone(name, request, objects, NAMESPACE));
      return [`${name}-${fields}`, file];
    }),
  );
  writeFileSync(`${cluster.folder}/empty.wasm`, listAlone('budget', samples.budget, known));
  const server = await policyServer(cluster, { ...Object.fromEntries(floors), empty: `${cluster.folder}/empty.wasm` });
  await server.register();
  const rows = [];
  const sent = await requests(cluster);
  for (const [name, request] of Object.entries(sent)) {
    const start = performance.now();
    const response = await reviewer(server.url(name), `${cluster.folder}/ca.crt`)(request);
    const first = `${Math.round(performance.now() - start)}${isDecided(response) ? '' : ', not answered'}`;
    const lists = ['all', 'own'].map((fields) => server.url(`${name}-${fields}`));
    for (const warmUp of lists.map((url) => reviewer(url, `${cluster.folder}/ca.crt`)))
      await until('the first list', async () => (await warmUp(request)).allowed);
    const [decision = NaN, ...floors] = await latencies(cluster, request, server.url(name), ...lists);
    rows.push([name, shape, decision.toFixed(1), ...floors.flatMap((floor) => beside(decision, floor)), first]);
  }

  const native: Json = k.disruptionBudget(
    'web',
    { ...k.byApp('web'), maxUnavailable: 1 },
    k.options({ protect: 'DELETE' }),
  );
  await cluster.kubectl(['delete', '-n', NAMESPACE, budget.kind, 'web']);
  await cluster.apply(manifest(NAMESPACE, native));
  await sleep(3000);
  const [decision = NaN, empty = NaN] = await latencies(
    cluster,
    sent.budget,
    server.url('budget'),
    server.url('empty'),
  );
  rows.push(['budget, PodDisruptionBudget only', shape, decision.toFixed(1), ...beside(decision, empty), '', '', '']);
  await cluster.kubectl(['delete', '-n', NAMESPACE, native.kind, 'web']);
  await cluster.apply(manifest(NAMESPACE, budget));
  await server.stop();
  return rows;
}

/** The median time of a controller's pass with each rule alone in the namespace, in ms. */
async function reconciling(cluster: Json, histogram: (part: string, rule: Json) => Promise<number>): Promise<string[]> {
  const medians = [];
  for (const [rule, other] of [
    [budget, spread],
    [spread, budget],
  ]) {
    await cluster.kubectl(['delete', '-n', NAMESPACE, other.kind, 'web']);
    await cluster.apply(manifest(NAMESPACE, rule));
    const read = async (): Promise<number[]> => Promise.all(['sum', 'count'].map((part) => histogram(part, rule)));
    await until('the controller to rest', async () => {
      const [before] = await read();
      await sleep(3000);
      return before !== 0 && before === (await read())[0];
    });
    const times = [];
    for (const round of k.range(21)) {
      const [sum = NaN, count = NaN] = await read();
      const path = `/apis/${rule.apiVersion}/namespaces/${NAMESPACE}/${rule.kind.toLowerCase()}s/web`;
      await cluster.must('PATCH', path, { metadata: { annotations: { 'kruise.io/round': `${round}` } } });
      await until('a pass', async () => (await sleep(300), (await read())[1] !== count), 300);
      const [sumAfter = NaN, countAfter = NaN] = await read();
      times.push((1000 * (sumAfter - sum)) / (countAfter - count));
    }
    medians.push(median(times).toFixed(2));
  }
  await cluster.apply(manifest(NAMESPACE, budget));
  return medians;
}

async function inKruise(cluster: Json, shape: string): Promise<Row> {
  await cluster.kubectl(['delete', 'crd', '--all']);
  const peer = await kruise(cluster);
  await peer.start('WorkloadSpread=true');
  const counts = await reconciling(cluster, async (part, { kind }) => {
    const series = `reconcile_time_seconds_${part}{controller="${kind.toLowerCase()}-controller"} `;
    return parseFloat((await (await fetch(peer.metrics)).text()).split(series)[1] ?? '0');
  });
  await peer.stop();
  return [`${shape}, in Kruise`, '', '', ...counts, ''];
}

async function inWebhook(cluster: Json, shape: string): Promise<Row> {
  const webhook = await install(cluster, {}, { direct: true });
  const replica = await webhook.start();
  await webhook.leader();
  await sleep(5000);
  const { budget: evict, spread: create } = await requests(cluster);
  const times = [
    ...(await latencies(cluster, evict, `${replica.url}${await webhook.path()}`)),
    ...(await latencies(cluster, create, `${replica.url}${await webhook.path('mutating')}`)),
  ];
  const counts = await reconciling(cluster, (part) => replica.metric(`reconcile_seconds_${part}`));
  const resident = residentMegabytes(replica.child);
  await webhook.uninstall();
  return [shape, ...times.map((time) => time.toFixed(2)), ...counts, Math.round(resident)];
}

async function populate(cluster: Json, pods: number, workloads: number): Promise<void> {
  await cluster.kubectl(['delete', 'deployments', '-n', NAMESPACE, '--field-selector=metadata.name!=web']);
  const names = k.range(workloads).map((index) => (index > 0 ? `other-${index}` : 'web'));
  await cluster.apply(...names.map((name) => manifest(NAMESPACE, deployment(name, pods / workloads))));
  const isDone = async (): Promise<boolean> => {
    await sleep(1000);
    const { items } = await cluster.must('GET', `${APPS}/deployments`);
    const { metadata } = await cluster.must('GET', `/api/v1/namespaces/${NAMESPACE}/pods?limit=1`);
    return (
      metadata.remainingItemCount === pods - 1 &&
      items.every(({ spec, status }: Json) => status.readyReplicas === spec.replicas)
    );
  };
  await until('the pods', isDone, 1800);
  await sleep(5000);
}

async function onControlPlane(work: (cluster: Json) => Promise<unknown>): Promise<void> {
  const cluster = await controlPlane();
  try {
    await cluster.installKruiseDefinitions();
    await cluster.namespace(NAMESPACE);
    await cluster.apply(...[budget, spread].map((object) => manifest(NAMESPACE, object)));
    await work(cluster);
  } finally {
    await cluster.stop();
  }
}

/** Grows one namespace through every shape, and calls `measure` at each. */
async function atEachShape(measure: (cluster: Json, shape: string) => Promise<unknown>): Promise<void> {
  const [small = 0, usual = 0, large = 0] = SIZES;
  await onControlPlane(async (cluster) => {
    for (const [pods, workloads] of [
      [small, 1],
      [usual, 100],
      [usual, 1],
      [large, 1],
    ] as const) {
      const shape = workloads > 1 ? `${pods}, of ${workloads} workloads` : `${pods}`;
      if (!isWanted(shape)) continue;
      await populate(cluster, pods, workloads);
      await measure(cluster, shape);
    }
  });
}

export async function benchKubewarden(): Promise<void> {
  if (!process.env.POLICY_SERVER) return console.log('Skipped: POLICY_SERVER is not set.');
  heading(
    [
      'Policy',
      'Pods',
      'A decision, ms',
      'The floor, ms',
      'Ratio',
      'Its own list, ms',
      'Ratio',
      'The first request, ms',
    ],
    2,
  );
  await atEachShape(async (cluster, shape) => (await inKubewarden(cluster, shape)).forEach(row));
}

export async function benchHosts(): Promise<void> {
  const [, usual = 0] = SIZES;
  heading(['Pods', 'Evict, ms', 'Place, ms', 'Reconcile a budget, ms', 'Reconcile a spread, ms', 'Resident, MB']);
  await atEachShape(async (cluster, shape) => row(await inWebhook(cluster, shape)));
  if (withKruise.skip || !isWanted(`${usual}, in Kruise`)) return;
  await onControlPlane(async (cluster) => {
    await populate(cluster, usual, 1);
    row(await inKruise(cluster, `${usual}`));
  });
}
