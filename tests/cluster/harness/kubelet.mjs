// Plays the kubelet and the node controller. No container runs; pods only report that they do, unless their namespace has
// the annotation `test/hold-ready`. Readiness gates are honoured, and an image named "invalid" or "failed" never starts.
// NODES (6) is the number of nodes. A pod's annotations `test/start-ms` and `test/stop-ms` say how long it takes for each.
import { call, sleep, watch } from './kube.mjs';

const { NODES = 6 } = process.env;
for (let i = 0; i < NODES; i++) {
  const name = `node-${i}`;
  const capacity = { cpu: '1000', memory: '4Ti', pods: '5000' };
  const labels = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', 'topology.kubernetes.io/zone': `zone-${'abc'[i % 3]}` };
  await call('POST', '/api/v1/nodes', { metadata: { name, labels }, status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] } });
}

const held = new Set();
const latest = new Map();
const bound = new Map();
const busy = new Set();
const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
const now = () => new Date().toISOString().replace(/\.\d+/, '');
const pulls = (image) => !/invalid|failed/.test(image);

function wanted({ spec, status }) {
  const containerStatuses = spec.containers.map(({ name, image, resources }) => {
    const old = status.containerStatuses?.find((one) => one.name === name);
    if (old?.image === image) return old;
    const restartCount = old ? old.restartCount + 1 : 0;
    if (!pulls(image)) return { name, image, imageID: old?.imageID ?? '', ready: false, started: false, restartCount, state: { waiting: { reason: 'ImagePullBackOff' } } };
    return { name, image, imageID: `test://${image}`, containerID: `test://${Math.random()}`, resources, ready: true, started: true, restartCount, state: { running: { startedAt: now() } } };
  });
  const old = (type) => status.conditions?.find((one) => one.type === type);
  const up = containerStatuses.every(({ ready }) => ready);
  const gated = (spec.readinessGates ?? []).every(({ conditionType }) => old(conditionType)?.status === 'True');
  const own = Object.entries({ PodScheduled: true, Initialized: true, ContainersReady: up, Ready: up && gated }).map(([type, holds]) => {
    const value = holds ? 'True' : 'False';
    return old(type)?.status === value ? old(type) : { type, status: value, lastTransitionTime: now() };
  });
  const phase = up || status.phase === 'Running' ? 'Running' : 'Pending';
  const same = phase === status.phase && own.every((one) => one === old(one.type)) && containerStatuses.every((one) => status.containerStatuses?.includes(one));
  const conditions = [...own, ...(status.conditions ?? []).filter(({ type }) => !own.some((one) => one.type === type))];
  return same ? null : { phase, startTime: status.startTime ?? now(), conditions, containerStatuses };
}

async function sync(uid) {
  if (busy.has(uid)) return;
  busy.add(uid);
  for (let seen, pod; (pod = latest.get(uid)) && pod !== seen; seen = pod) {
    const { namespace, deletionTimestamp, deletionGracePeriodSeconds, resourceVersion } = pod.metadata;
    if (deletionTimestamp) {
      // A Job keeps its finalizer on a pod until that has stopped.
      if (pod.metadata.finalizers && pod.status.phase === 'Running')
        await call('PATCH', `${pathOf(pod)}/status`, { status: { phase: 'Failed' } });
      if (!(deletionGracePeriodSeconds > 0)) continue;
      await sleep(Number(pod.metadata.annotations?.['test/stop-ms'] ?? 0));
      await call('DELETE', pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
    } else if (['Pending', 'Running'].includes(pod.status.phase) && !held.has(namespace)) {
      // Tests set the status of a running pod themselves, so only Kruise's gates and a new image make it change.
      const { spec, status: current } = pod;
      const hasNewImage = spec.containers.some(({ image }, i) => image !== current.containerStatuses?.[i]?.image);
      const status = (current.phase === 'Pending' || hasNewImage || spec.readinessGates) && wanted(pod);
      const wait = Number(pod.metadata.annotations?.['test/start-ms'] ?? 0) - (Date.now() - bound.get(uid));
      if (status && wait > 0) await sleep(wait);
      if (status) await call('PATCH', `${pathOf(pod)}/status`, { metadata: { resourceVersion }, status });
    }
  }
  busy.delete(uid);
}

function onPod({ type, object: pod }) {
  const { uid } = pod.metadata;
  if (type === 'DELETED' || !pod.spec.nodeName) return latest.delete(uid);
  latest.set(uid, pod);
  if (!bound.has(uid)) bound.set(uid, Date.now());
  sync(uid).catch(() => busy.delete(uid));
}

function onNamespace({ object: { metadata } }) {
  if (metadata.annotations?.['test/hold-ready']) held.add(metadata.name);
  else if (held.delete(metadata.name)) for (const object of [...latest.values()]) onPod({ object });
}

function onNode({ object: { metadata, spec } }) {
  const key = 'node.kubernetes.io/unschedulable';
  const others = (spec.taints ?? []).filter((taint) => taint.key !== key);
  if (Boolean(spec.unschedulable) === others.length < (spec.taints?.length ?? 0)) return;
  const taints = spec.unschedulable ? [...others, { key, effect: 'NoSchedule', timeAdded: now() }] : others;
  call('PATCH', `/api/v1/nodes/${metadata.name}`, { metadata: { resourceVersion: metadata.resourceVersion }, spec: { taints } });
}

// A test may restart the API server. Each new watch starts with every object, so nothing is lost.
process.on('unhandledRejection', console.error);

async function follow(path, handle) {
  for (; ; await sleep(200)) {
    try {
      for await (const event of watch(path)) if (event.object && event.type !== 'ERROR') handle(event);
    } catch (error) {
      console.error(error);
    }
  }
}
await Promise.all([
  follow('/api/v1/namespaces', onNamespace),
  follow('/api/v1/nodes', onNode),
  follow('/api/v1/pods', onPod),
]);
