// Builders of small Kubernetes objects in the namespace `shop`.
export const NOW = '2026-06-01T12:00:00Z';
export const iso = (millis) => new Date(millis).toISOString();
export const range = (count) => Array.from({ length: count }, (_, index) => index);

const GROUPS = {
  CloneSet: 'apps.kruise.io/v1beta1',
  UnitedDeployment: 'apps.kruise.io/v1alpha1',
  Job: 'batch/v1',
  Rollout: 'argoproj.io/v1alpha1',
};
const metadata = (kind, name, more) => ({
  namespace: 'shop',
  name,
  uid: `uid-${kind}-${name}`,
  resourceVersion: '1',
  generation: 1,
  ...more,
});

export const refTo = ({ apiVersion, kind, metadata: { name } }) => ({ apiVersion, kind, name });
export const ownedBy = (owner) =>
  owner ? { ownerReferences: [{ ...refTo(owner), uid: owner.metadata.uid, controller: true }] } : {};

export function workload(
  kind,
  name,
  replicas,
  { owner, app = owner?.spec.selector.matchLabels.app ?? name, spec, meta, status } = {},
) {
  const template = { metadata: { labels: { app } }, spec: { containers: [{ name: 'app', image: 'app:1' }] } };
  return {
    apiVersion: GROUPS[kind] ?? 'apps/v1',
    kind,
    metadata: metadata(kind, name, { ...ownedBy(owner), ...meta }),
    spec: { replicas, selector: { matchLabels: { app } }, template, ...spec },
    status,
  };
}

export function pod(name, owner, { ready = true, node = 'node-0', phase = 'Running', labels, meta, spec } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: metadata('Pod', name, {
      labels: { app: owner?.spec.selector.matchLabels.app ?? 'web', ...labels },
      ...ownedBy(owner),
      ...meta,
    }),
    spec: { nodeName: node, containers: [{ name: 'app', image: 'app:1' }], ...spec },
    status: {
      phase,
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: '2026-06-01T00:00:00Z' }],
    },
  };
}

/** The pod with `image` in its spec, and a container that runs `imageID` under the name `runs`. */
export const running = (pod, image, imageID, runs = 'app:1') => ({
  ...pod,
  spec: { ...pod.spec, containers: [{ name: 'app', image }] },
  status: { ...pod.status, containerStatuses: [{ name: 'app', image: runs, imageID }] },
});

export const podsOf = (owner, count = owner.spec.replicas, options = () => ({})) =>
  range(count).map((i) => pod(`${owner.metadata.name}-${i}`, owner, options(i)));
export const isReady = ({ status }) =>
  Boolean(status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'));
export const withReady = (pod, ready) => ({
  ...pod,
  status: { ...pod.status, conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] },
});
export const byApp = (app) => ({ selector: { matchLabels: { app } } });

const object =
  (apiVersion, kind) =>
  (name, spec, { status, meta } = {}) => ({ apiVersion, kind, metadata: metadata(kind, name, meta), spec, status });
/** The last argument of `budget` or `spread`, for annotations under `podballast.dev/`. */
export const options = (values) => ({
  meta: {
    annotations: Object.fromEntries(Object.entries(values).map(([key, value]) => [`podballast.dev/${key}`, value])),
  },
});
export const budget = object('policy.kruise.io/v1beta1', 'PodUnavailableBudget');
export const disruptionBudget = object('policy/v1', 'PodDisruptionBudget');
export const spread = object('apps.kruise.io/v1beta1', 'WorkloadSpread');
export const autoscaler = object('autoscaling/v2', 'HorizontalPodAutoscaler');
export const node = (name, spec = {}, labels = {}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels },
  spec,
});
export const cordoned = (name, since) =>
  node(name, {
    unschedulable: true,
    taints: [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule', timeAdded: since }],
  });

export const context = (slots) => ({ now: NOW, pods: [], owners: [], budgets: [], spreads: [], nodes: [], ...slots });

const request = (operation, subject, more) => {
  const [group] = subject.apiVersion.includes('/') ? subject.apiVersion.split('/') : [''];
  const { name, namespace } = subject.metadata;
  return {
    uid: 'request-1',
    kind: { group, version: 'v1', kind: subject.kind },
    operation,
    name,
    namespace,
    userInfo: { username: 'operator' },
    ...more,
  };
};
export const deletion = (oldObject, more) => request('DELETE', oldObject, { oldObject, ...more });
export const creation = (object, more) => request('CREATE', object, { object, ...more });
export const update = (oldObject, object, more) => request('UPDATE', object, { oldObject, object, ...more });
export const eviction = (pod, more) =>
  request('CREATE', pod, {
    kind: { group: 'policy', version: 'v1', kind: 'Eviction' },
    subResource: 'eviction',
    object: { kind: 'Eviction' },
    ...more,
  });

/** A pod as its controller sends it: with no name yet. */
export const newPod = (owner, labels) => ({
  ...pod('', owner, {
    labels,
    node: undefined,
    meta: { name: undefined, uid: undefined, generateName: `${owner.metadata.name}-` },
  }),
  spec: owner.spec.template.spec,
  status: {},
});
export const PLACEMENT = 'apps.kruise.io/matched-workloadspread';
export const subsetOf = ({ metadata }) => JSON.parse(metadata.annotations?.[PLACEMENT] ?? '{}').subset;

/** A CloneSet between the revisions `web-old` and `web-new`, which differ in their image alone. */
export function cloneSetRollout(replicas, spec, pods) {
  const cloneSet = workload('CloneSet', 'web', replicas, { spec });
  const revision = (name, image) => ({
    apiVersion: 'apps/v1',
    kind: 'ControllerRevision',
    metadata: metadata('Revision', name),
    data: { spec: { template: { spec: { containers: [{ name: 'app', image }] } } } },
  });
  const made = pods.map(({ revision = 'web-old', labels, ...options }, i) => {
    return pod(`web-${i}`, cloneSet, {
      ...options,
      labels: { 'controller-revision-hash': revision, 'apps.kruise.io/cloneset-instance-id': `${i}`, ...labels },
    });
  });
  const revisions = [revision('web-old', 'app:1'), revision('web-new', 'app:2')];
  return {
    cloneSet,
    currentRevision: 'web-old',
    updateRevision: 'web-new',
    context: context({ pods: made, revisions, claims: [] }),
  };
}
