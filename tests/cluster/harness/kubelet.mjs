// Plays the kubelet for six nodes in three zones: no container runs, pods only report that they do.
// A bound pod turns Ready at once and follows a change of image, unless its namespace has the
// annotation `test/hold-ready`. A cordoned node gets the taint that the node controller would add.
// A pod with the annotation `test/stop-ms` takes that long to shut down.
import { call, sleep, watch } from './kube.mjs';

for (let i = 0; i < 6; i++) {
  const name = `node-${i}`;
  const capacity = { cpu: '1000', memory: '4Ti', pods: '5000' };
  const labels = { 'kubernetes.io/hostname': name, 'topology.kubernetes.io/zone': `zone-${'abc'[i % 3]}` };
  const status = { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] };
  await call('POST', '/api/v1/nodes', { metadata: { name, labels }, status });
}

const held = new Set();
const waiting = new Map();
const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

const now = () => new Date().toISOString().replace(/\.\d+/, '');

function runningStatus(pod) {
  const conditions = ['PodScheduled', 'Initialized', 'ContainersReady', 'Ready'];
  return {
    phase: 'Running',
    startTime: now(),
    conditions: conditions.map((type) => ({ type, status: 'True', lastTransitionTime: now() })),
    containerStatuses: pod.spec.containers.map(({ name, image, resources }) => ({
      name,
      image,
      imageID: `test://${image}`,
      resources,
      ready: true,
      started: true,
      restartCount: 0,
      state: { running: { startedAt: now() } },
    })),
  };
}

const imageChanged = ({ spec, status }) =>
  spec.containers.some(({ image }, i) => image !== status.containerStatuses?.[i]?.image);

function onPod({ type, object: pod }) {
  const { uid, namespace, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
  waiting.delete(uid);
  if (type === 'DELETED' || !pod.spec.nodeName) return;
  if (deletionTimestamp) {
    // A Job keeps its finalizer on a pod until that has stopped.
    if (pod.metadata.finalizers && pod.status.phase === 'Running')
      call('PATCH', `${pathOf(pod)}/status`, { status: { phase: 'Failed' } });
    const remove = () => call('DELETE', pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid } });
    if (deletionGracePeriodSeconds > 0) setTimeout(remove, Number(pod.metadata.annotations?.['test/stop-ms'] ?? 0));
  } else if (pod.status.phase === 'Pending' || imageChanged(pod)) {
    if (held.has(namespace)) waiting.set(uid, pod);
    else call('PATCH', `${pathOf(pod)}/status`, { status: runningStatus(pod) });
  }
}

function onNamespace({ object: { metadata } }) {
  if (metadata.annotations?.['test/hold-ready']) held.add(metadata.name);
  else if (held.delete(metadata.name)) for (const object of [...waiting.values()]) onPod({ object });
}

function onNode({ object: { metadata, spec } }) {
  const key = 'node.kubernetes.io/unschedulable';
  const others = (spec.taints ?? []).filter((taint) => taint.key !== key);
  if (Boolean(spec.unschedulable) === others.length < (spec.taints?.length ?? 0)) return;
  const taints = spec.unschedulable ? [...others, { key, effect: 'NoSchedule', timeAdded: now() }] : others;
  call('PATCH', `/api/v1/nodes/${metadata.name}`, {
    metadata: { resourceVersion: metadata.resourceVersion },
    spec: { taints },
  });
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
