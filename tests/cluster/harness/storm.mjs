#!/usr/bin/env node
// Puts whichever admission webhook the cluster has under load, so any two implementations can be
// compared on the same work. Prints one JSON line.
//
//   storm.mjs evict|drain|delete|update [--replicas 60] [--limit 5] [--parallel 60]
//       A Deployment under a PodUnavailableBudget with maxUnavailable = limit. Replacement pods are
//       held un-Ready and every pod is hit once, so exactly `limit` requests may be admitted.
//       `drain` cordons the nodes first, and retries a 429 every 5 s for half a minute, as kubectl does.
//   storm.mjs spread [--replicas 60] [--limit 5]
//       Scales from 0 under a WorkloadSpread whose first subset holds at most `limit` pods.
//   --bare leaves the budget or spread out, to measure the floor. --native uses a PodDisruptionBudget instead.
//   --direct URL --ca FILE sends the reviews of evict, delete or spread straight to the webhook, which
//       takes the API server's own work out of the figure. --rounds N hits every pod N times.
//   --pid PID adds that process's CPU time per request during the storm, and its memory.
//
// Exits 1 unless exactly `limit` were admitted.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { call, must, sleep } from './kube.mjs';
import { creation, deletion, eviction, reviewer } from './review.mjs';

const number = (value) => ({ type: 'string', default: value });
const {
  positionals: [mode],
  values,
} = parseArgs({
  allowPositionals: true,
  options: {
    replicas: number('60'),
    limit: number('5'),
    parallel: number('60'),
    rounds: number('1'),
    bare: { type: 'boolean' },
    native: { type: 'boolean' },
    direct: { type: 'string' },
    ca: { type: 'string' },
    pid: { type: 'string' },
  },
});
const [replicas, limit, parallel, rounds] = [values.replicas, values.limit, values.parallel, values.rounds].map(Number);
const review = values.direct && reviewer(values.direct, values.ca);
const namespace = `storm-${Date.now().toString(36)}`;
const pods = `/api/v1/namespaces/${namespace}/pods`;
const deployments = `/apis/apps/v1/namespaces/${namespace}/deployments`;
const targetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
const evict = ({ metadata: { name } }) =>
  call('POST', `${pods}/${name}/eviction`, { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
const direct = (toRequest) => async (pod) => {
  const { allowed, status } = await review(toRequest(pod));
  return { code: allowed ? 200 : status.code };
};
const disruptions = review
  ? { evict: direct(eviction), delete: direct(deletion) }
  : {
      evict,
      drain: async (pod) => {
        for (let tries = 1; ; tries++) {
          const reply = await evict(pod);
          if (reply.code !== 429 || tries === 7) return reply;
          await sleep(5000);
        }
      },
      delete: ({ metadata }) => call('DELETE', `${pods}/${metadata.name}`),
      update: ({ metadata }) => call('PATCH', `${pods}/${metadata.name}`, { spec: { activeDeadlineSeconds: 86400 } }),
    };
if (mode !== 'spread' && !disruptions[mode])
  throw new Error('usage: storm.mjs evict|drain|delete|update|spread [options]');

async function until(what, holds) {
  for (const deadline = Date.now() + 300_000; !(await holds()); await sleep(50)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
  }
}

async function createKruiseObject(group, kind, spec) {
  if (values.bare) return;
  const path = `/apis/${group}/v1alpha1/namespaces/${namespace}/${kind.toLowerCase()}s`;
  await must('POST', path, { apiVersion: `${group}/v1alpha1`, kind, metadata: { name: 'web' }, spec });
}

async function scaleUp(counter) {
  await must('PATCH', `${deployments}/web`, { spec: { replicas } });
  await until(
    `${replicas} ${counter}`,
    async () => (await must('GET', `${deployments}/web`)).status[counter] === replicas,
  );
}

async function cordon(unschedulable) {
  for (const node of (await must('GET', '/api/v1/nodes')).items) {
    await must('PATCH', `/api/v1/nodes/${node.metadata.name}`, { spec: { unschedulable } });
  }
}

/** Runs `work`, which makes `requests` requests, and returns what it cost. */
async function measured(requests, work) {
  const proc = (file) => readFileSync(`/proc/${values.pid}/${file}`, 'utf8');
  const cpuMicros = () =>
    values.pid
      ? proc('stat')
          .split(' ')
          .slice(13, 15)
          .reduce((sum, ticks) => sum + ticks * 10_000, 0)
      : 0;
  const [start, cpuStart] = [performance.now(), cpuMicros()];
  await work();
  const ms = Math.round(performance.now() - start);
  if (!values.pid) return { ms };
  return {
    ms,
    cpuMicros: Math.round((cpuMicros() - cpuStart) / requests),
    rssMB: Math.round(proc('status').match(/VmRSS:\s+(\d+)/)[1] / 1024),
  };
}

async function inParallel(queue, send) {
  const latencies = [];
  const worker = async () => {
    while (queue.length) {
      const sent = performance.now();
      await send(queue.pop());
      latencies.push(performance.now() - sent);
    }
  };
  const cost = await measured(queue.length, () => Promise.all(Array.from({ length: parallel }, worker)));
  latencies.sort((a, b) => a - b);
  const quantile = (q) => Number(latencies[Math.floor(q * (latencies.length - 1))].toFixed(2));
  return { ...cost, p50: quantile(0.5), p99: quantile(0.99) };
}

async function disruptAll() {
  const native = {
    metadata: { name: 'web' },
    spec: { selector: { matchLabels: { app: 'web' } }, maxUnavailable: limit },
  };
  if (values.native) await must('POST', `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`, native);
  else await createKruiseObject('policy.kruise.io', 'PodUnavailableBudget', { targetRef, maxUnavailable: limit });
  await scaleUp('readyReplicas');
  await must('PATCH', `/api/v1/namespaces/${namespace}`, { metadata: { annotations: { 'test/hold-ready': 'true' } } });
  await sleep(2000);
  const queue = Array(rounds)
    .fill((await must('GET', pods)).items)
    .flat();
  if (mode === 'drain') await cordon(true);
  const codes = {};
  const admitted = new Set();
  const cost = await inParallel(queue, async (pod) => {
    const { code } = await disruptions[mode](pod);
    codes[code] = (codes[code] ?? 0) + 1;
    if (code < 300) admitted.add(pod.metadata.name);
  });
  return { admitted: admitted.size, codes, ...cost };
}

async function spreadAll() {
  const subset = (name) => ({ name, patch: { metadata: { labels: { subset: name } } } });
  await createKruiseObject('apps.kruise.io', 'WorkloadSpread', {
    targetRef,
    subsets: [{ ...subset('a'), maxReplicas: limit }, subset('b')],
  });
  await sleep(2000);
  if (review) return placeDirectly();
  const cost = await measured(replicas, () => scaleUp('replicas'));
  const count = async (selector) =>
    (await must('GET', `${pods}?labelSelector=${encodeURIComponent(selector)}`)).items.length;
  return { admitted: await count('subset=a'), unassigned: await count('!subset'), ...cost };
}

async function placeDirectly() {
  const [replicaSet] = (await must('GET', `/apis/apps/v1/namespaces/${namespace}/replicasets`)).items;
  const placed = { a: 0, b: 0, none: 0 };
  const cost = await inParallel(Array(replicas).fill(creation(replicaSet)), async (request) => {
    const operations = JSON.parse(Buffer.from((await review(request)).patch ?? 'W10=', 'base64'));
    placed[operations.find(({ path }) => path === '/metadata/labels/subset')?.value ?? 'none']++;
  });
  return { admitted: placed.a, unassigned: placed.none, ...cost };
}

await must('POST', '/api/v1/namespaces', { metadata: { name: namespace, labels: { storm: 'true' } } });
try {
  await until(
    'the service account',
    async () => (await call('GET', `/api/v1/namespaces/${namespace}/serviceaccounts/default`)).code === 200,
  );
  const template = JSON.parse(readFileSync(new URL('workload.json', import.meta.url)));
  await must('POST', deployments, {
    metadata: { name: 'web' },
    spec: { replicas: 0, selector: { matchLabels: { app: 'web' } }, template },
  });
  const result = await (mode === 'spread' ? spreadAll() : disruptAll());
  const overshoot = values.bare ? 0 : Math.max(0, result.admitted - limit);
  console.log(JSON.stringify({ mode, replicas, limit, overshoot, ...result }));
  process.exitCode = values.bare || result.admitted === Math.min(limit, replicas) ? 0 : 1;
} finally {
  if (mode === 'drain') await cordon(false);
  await must('PATCH', `/api/v1/namespaces/${namespace}`, { metadata: { labels: { storm: null } } });
  await must('DELETE', `/api/v1/namespaces/${namespace}`);
}
