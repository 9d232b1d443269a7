// What a plan finds beyond budgets, and what its options change.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { answer, cli, ok } from './support/module.js';
import * as k from './support/objects.js';

const node = (index, { cpu = '4', labels, annotations, ready = 'True', taints } = {}) => ({
  ...k.node('', { taints }),
  metadata: { name: `node-${index}`, labels: { 'kubernetes.io/hostname': `node-${index}`, ...labels }, annotations },
  status: { allocatable: { cpu, memory: '16Gi', pods: '110' }, conditions: [{ type: 'Ready', status: ready }] },
});
const three = k.range(3).map((i) => node(i));
const using = (cpu, more) => ({ containers: [{ name: 'app', resources: { requests: { cpu } } }], ...more });
const guard = (app, limit = { maxUnavailable: 1 }, more) =>
  k.disruptionBudget(app, { ...k.byApp(app), ...limit }, more);
/** A workload with a pod on each of the numbered nodes. */
function app(name, places, { kind = 'ReplicaSet', owner, pod = () => ({}) } = {}) {
  const workload = k.workload(kind, name, places.length, owner);
  return {
    owners: [workload],
    pods: k.podsOf(workload, places.length, (i) => ({ node: `node-${places[i]}`, ...pod(i) })),
  };
}
function cluster(...parts) {
  const slots = { claims: [], volumes: [], namespaces: [] };
  for (const [slot, objects] of parts.flatMap(Object.entries)) slots[slot] = [...(slots[slot] ?? []), ...objects];
  return k.context({ nodes: three, ...slots });
}
const plan = (context, options, nodes = ['node-0']) => ok('drain', { nodes, options, context });
const verdict = ({ outcome, blockers }) => [outcome, ...blockers.map(({ reason }) => reason)];
const stranded = (found) => found.stranded.map(({ workload, certain }) => [workload.name, certain]);
const downtime = (found) => found.downtime.map(({ workload }) => workload.name);
const big = { pod: () => ({ spec: using('1500m') }) };
const full = (nodes = three) => cluster(app('web', [0, 0, 1, 1, 2, 2], big), { nodes, budgets: [guard('web')] });

describe('fixes', () => {
  const limits = [0, '0%'].map((maxUnavailable) => ({ maxUnavailable }));
  limits.push(...[1, 2, 5, '70%', '100%'].map((minAvailable) => ({ minAvailable })));

  test('each choice in a fix clears the blocker, and none causes downtime', () => {
    const build = (replicas, limit, make) =>
      cluster(
        app(
          'web',
          k.range(replicas).map((i) => i % 3),
        ),
        { budgets: [make('web', { ...k.byApp('web'), ...limit })] },
      );
    let applied = 0;
    for (const make of [k.budget, k.disruptionBudget]) {
      for (const [replicas, limit] of [1, 2, 3].flatMap((replicas) => limits.map((limit) => [replicas, limit]))) {
        for (const choice of plan(build(replicas, limit, make)).blockers[0]?.fix.split(', or ') ?? []) {
          const [, scaled = replicas] = choice.match(/to (\d+) replicas/) ?? [];
          const [, field, value] = choice.match(/(minAvailable|maxUnavailable)(?::| to) (\d+)/) ?? [];
          const after = plan(build(Number(scaled), field ? { [field]: Number(value) } : limit, make));
          assert.deepEqual([after.outcome, after.downtime], ['Finishes', []], choice);
          applied++;
        }
      }
    }
    assert.ok(applied > 40);
  });

  test('a single replica is scaled up even where it shares its budget', () => {
    const selector = { matchExpressions: [{ key: 'app', operator: 'Exists' }] };
    const budgets = [k.disruptionBudget('all', { selector, minAvailable: 3 })];
    const { blockers } = plan(cluster(app('api', [1, 2]), app('wiki', [0]), { budgets }));
    assert.equal(blockers[0].fix, 'scale ReplicaSet wiki to 2 replicas');
  });

  test('a fix says when another replica has no node, or an autoscaler would undo it', () => {
    const pinned = app('web', [0], { pod: () => ({ spec: { nodeSelector: { 'kubernetes.io/hostname': 'node-0' } } }) });
    const autoscalers = [k.autoscaler('web', { scaleTargetRef: k.refTo(pinned.owners[0]) })];
    const { fix } = plan(cluster(pinned, { autoscalers, budgets: [guard('web', { minAvailable: 1 })] })).blockers[0];
    assert.match(fix, /^add a node.*NodeAffinity 2.*then scale.*minReplicas/);
  });

  test('a plan that lacks room counts the refusals, and names the fewest spare nodes', () => {
    const { blockers, spareNodes } = plan(full(), {}, ['node-0', 'node-1']);
    assert.deepEqual([blockers[0].refused, spareNodes], [{ NodeUnschedulable: 2, NodeResourcesFit: 1 }, 2]);
    const withSpares = (count) => plan(full(), { spareNodes: count }, ['node-0', 'node-1']);
    assert.deepEqual([withSpares(1).spareNodes, withSpares(2).outcome, withSpares(2).stranded], [2, 'Finishes', []]);
  });
});

describe('what the input cannot show', () => {
  const twoWaves = (spec, ...more) =>
    cluster(app('web', [0, 0, 1], { pod: () => ({ spec }) }), { budgets: [guard('web')] }, ...more);

  test('a race for the last room', () => {
    const nodes = [node(0, { cpu: '8' }), node(1, { cpu: '3' })];
    const found = plan(cluster(app('web', [0, 0], big), app('api', [0], big), { nodes, budgets: [guard('web')] }));
    assert.deepEqual(
      [found.outcome, stranded(found)],
      [
        'Finishes',
        [
          ['api', false],
          ['web', false],
        ],
      ],
    );
    const tighter = plan(cluster(app('web', [0, 0], big), app('api', [0, 0], big), { nodes, budgets: [guard('web')] }));
    assert.deepEqual(verdict(tighter), ['Depends', 'SchedulerDecides']);
  });

  test('another scheduler, a missing claim and missing nodes', () => {
    assert.deepEqual(verdict(plan(twoWaves({}))), ['Finishes']);
    assert.deepEqual(verdict(plan(twoWaves({ schedulerName: 'volcano' }))), ['Depends', 'SchedulerDecides']);
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    assert.deepEqual(verdict(plan(twoWaves({ volumes }))), ['Depends', 'InputIncomplete']);
    assert.deepEqual(verdict(plan(twoWaves({}, { nodes: [node(0)] }))), ['Depends', 'InputIncomplete']);
  });

  test('preemption may free room, and strands its victims', () => {
    const urgent = (more) => app('web', [0, 0], { pod: () => ({ spec: using('1500m', { priority: 10, ...more }) }) });
    const rest = [app('batch', [1, 1, 2, 2], big), { budgets: [guard('web')] }];
    const found = plan(cluster(urgent(), ...rest));
    assert.deepEqual(
      [verdict(found), stranded(found)],
      [
        ['Depends', 'SchedulerDecides'],
        [
          ['batch', false],
          ['web', false],
        ],
      ],
    );
    assert.deepEqual(verdict(plan(cluster(urgent({ preemptionPolicy: 'Never' }), ...rest))), [
      'Never',
      'NoReplacement',
    ]);
  });

  test('an autoscaler may add a node, but only a node that helps counts', () => {
    const annotations = { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'false' };
    const nodes = k.range(3).map((i) => node(i, { annotations }));
    assert.deepEqual(verdict(plan(full(nodes))), ['Depends', 'NeedsNewNode']);
    const pinned = twoWaves({ nodeSelector: { 'kubernetes.io/hostname': 'node-0' } }, { nodes });
    assert.deepEqual(verdict(plan(pinned)), ['Never', 'NoReplacement']);
  });

  test('a label that is set at run time points to an operator, and one that a controller sets does not', () => {
    const blocked = (key) => {
      const db = app('db', [0, 1], { kind: 'StatefulSet', pod: (i) => ({ labels: { [key]: `db-${i}` } }) });
      const budgets = [k.disruptionBudget('db', { selector: { matchLabels: { [key]: 'db-0' } }, minAvailable: 1 })];
      return verdict(plan(cluster(db, { budgets })));
    };
    assert.deepEqual(blocked('role'), ['Depends', 'OperatorDecides']);
    assert.deepEqual(blocked('statefulset.kubernetes.io/pod-name'), ['Never', 'BudgetNeverAllows']);
  });

  test('pods that the input leaves out never pass for a drain that finishes', () => {
    const { owners, pods } = app('web', [0]);
    assert.equal(answer('drain', { nodes: ['node-0'], context: cluster({ owners }) }).error.path, 'context.pods');
    const elsewhere = k.workload('Deployment', 'api', 2, { meta: { namespace: 'other' }, status: { replicas: 2 } });
    const found = plan(cluster({ owners: [...owners, elsewhere], pods }));
    assert.deepEqual([verdict(found), found.read], [['Depends', 'InputIncomplete'], { nodes: 3, pods: 1, budgets: 0 }]);
  });
});

describe('a drain that is stuck', () => {
  test('a finalizer counts once the pod is overdue', () => {
    const deleted = (deletionTimestamp) =>
      plan(
        cluster(app('web', [0, 1], { pod: (i) => (i ? {} : { meta: { deletionTimestamp, finalizers: ['a/b'] } }) })),
      );
    assert.deepEqual(verdict(deleted('2026-06-01T11:00:00Z')), ['Waits', 'Finalizer']);
    assert.deepEqual(verdict(deleted('2026-06-01T12:00:20Z')), ['Finishes']);
  });

  test('a dead node holds its pods until it is out of service', () => {
    const dead = (taints) =>
      plan(
        cluster(app('db', [0, 1], { kind: 'StatefulSet' }), {
          nodes: [node(0, { ready: 'Unknown', taints }), node(1)],
        }),
      );
    assert.deepEqual([verdict(dead()), stranded(dead())], [['Waits', 'NodeNotReady'], [['db', false]]]);
    assert.deepEqual(verdict(dead([{ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }])), ['Finishes']);
  });

  test('a pending pod that fits nowhere needs a node, and one that fits only needs time', () => {
    const pending = (cpu) => {
      const pod = (i) => ({ spec: using(cpu), ...(i === 0 && { node: '', phase: 'Pending', ready: false }) });
      return cluster(app('web', [0, 0, 1, 2], { pod }), { budgets: [guard('web')] });
    };
    assert.deepEqual(verdict(plan(pending('3'))), ['Never', 'NoReplacement']);
    assert.deepEqual(verdict(plan(pending('3'), { spareNodes: 1 })), ['Finishes']);
    assert.deepEqual(verdict(plan(pending('1'))), ['Waits', 'PodsUnavailable']);
  });

  test('a running Job holds its own pod until it ends, and others until its pods are deleted', () => {
    const job = (spec) =>
      app('report', [0], { kind: 'Job', owner: { app: 'web', spec: { replicas: undefined, ...spec } } });
    for (const limit of [{ minAvailable: 1 }, { maxUnavailable: 0 }])
      assert.deepEqual(verdict(plan(cluster(job(), { budgets: [guard('web', limit)] }))), ['Waits', 'JobRunning']);
    const beside = (spec) => plan(cluster(job(spec), app('web', [0, 1]), { budgets: [guard('web')] }));
    assert.deepEqual(verdict(beside()), ['Never', 'ScaleUnknown']);
    assert.match(beside().blockers[0].fix, /Job report/);
    assert.deepEqual(verdict(beside({ ttlSecondsAfterFinished: 60 })), ['Waits', 'JobRunning']);
  });

  test('the replacement of a pod that fails to start frees no slot', () => {
    const web = app('web', [0, 0, 1], { pod: (i) => ({ ready: i > 0 }) });
    assert.deepEqual(verdict(plan(cluster(web, { budgets: [guard('web')] }))), ['Finishes']);
    web.pods[0].status.containerStatuses = [{ name: 'app', state: { waiting: { reason: 'CrashLoopBackOff' } } }];
    const found = plan(cluster(web, { budgets: [guard('web')] }));
    assert.deepEqual([verdict(found), found.stranded], [['Waits', 'PodsUnavailable'], []]);
    assert.match(found.blockers[0].message, /web-0 is in CrashLoopBackOff/);
  });
});

describe('harm to workloads', () => {
  test('a bare pod and a Job with no retry are lost', () => {
    const job = (backoffLimit) => app(`job${backoffLimit}`, [0], { kind: 'Job', owner: { spec: { backoffLimit } } });
    const found = plan(cluster(job(0), job(3), { pods: [k.pod('bare')] }), { force: true });
    assert.deepEqual(
      [stranded(found), downtime(found)],
      [
        [
          ['bare', true],
          ['job0', true],
        ],
        ['bare'],
      ],
    );
  });

  test('nothing is certain to be stranded while kubectl refuses to start', () => {
    const pinned = app('web', [0], { pod: () => ({ spec: { nodeSelector: { disk: 'ssd' } } }) });
    assert.deepEqual(stranded(plan(cluster(pinned))), [['web', true]]);
    assert.deepEqual(stranded(plan(cluster(pinned, { pods: [k.pod('bare')] }))), [['web', false]]);
  });

  test('an ordered StatefulSet makes no pod while an earlier one is down', () => {
    const db = (podManagementPolicy) =>
      app('db', [1, 0, 2], {
        kind: 'StatefulSet',
        owner: { spec: { podManagementPolicy } },
        pod: (i) => ({ ready: i > 0 }),
      });
    assert.match(plan(cluster(db('OrderedReady'))).stranded[0].message, /only once db-0 is ready/);
    assert.deepEqual(plan(cluster(db('Parallel'))).stranded, []);
  });

  test('a dead replica elsewhere turns an eviction into downtime', () => {
    const found = (ready) => plan(cluster(app('web', [0, 1], { pod: (i) => ({ ready: i === 0 || ready }) })));
    assert.deepEqual([downtime(found(true)), downtime(found(false))], [[], ['web']]);
    assert.match(found(false).message, /finishes, but ReplicaSet shop\/web will have no ready pod/);
  });

  test('room that a terminating pod holds elsewhere is taken to come free', () => {
    const old = app('old', [1], { pod: () => ({ spec: using('4'), meta: { deletionTimestamp: k.NOW } }) });
    assert.deepEqual(plan(cluster(app('web', [0], big), old, { nodes: [node(0), node(1)] })).stranded, []);
  });

  test('the duration adds up start times, retries and grace periods', () => {
    const pod = () => ({
      spec: { terminationGracePeriodSeconds: 10 },
      meta: { creationTimestamp: '2026-05-31T23:59:00Z' },
    });
    const seconds = (kind) =>
      plan(cluster(app('web', [0, 0, 1], { kind, pod }), { budgets: [guard('web')] })).durationSeconds;
    assert.deepEqual([seconds('ReplicaSet'), seconds('StatefulSet')], [60 + 5 + 10, 10 + 60 + 5 + 10]);
  });
});

describe('tools', () => {
  const annotated = (annotations, spec) =>
    cluster(app('web', [0, 1], { pod: () => ({ meta: { annotations }, spec }) }));
  const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
  const autoscaler = { tool: 'cluster-autoscaler' };

  test('each tool heeds its own annotation, and the others note it', () => {
    const unsafe = annotated({ [SAFE]: 'false' });
    assert.deepEqual(verdict(plan(unsafe, autoscaler)), ['Never', 'DoNotDisrupt']);
    const { outcome, notes } = plan(unsafe, { tool: 'karpenter' });
    assert.deepEqual([outcome, notes.map(({ reason }) => reason)], ['Finishes', ['DoNotDisrupt']]);
    const timed = annotated({ 'karpenter.sh/do-not-disrupt': '30m' });
    assert.deepEqual(verdict(plan(timed, { tool: 'karpenter' })), ['Waits', 'DoNotDisrupt']);
    const nodes = [node(0, { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } })];
    assert.deepEqual(verdict(plan(cluster({ nodes }), { tool: 'karpenter' })), ['Never', 'DoNotDisrupt']);
  });

  test('the cluster autoscaler keeps local storage, and pods that fit nowhere else', () => {
    const volumes = [{ name: 'tmp', emptyDir: {} }];
    assert.deepEqual(verdict(plan(annotated({}, { volumes }), autoscaler)), ['Depends', 'DoNotDisrupt']);
    assert.deepEqual(verdict(plan(annotated({ [`${SAFE}-local-volumes`]: 'tmp' }, { volumes }), autoscaler)), [
      'Finishes',
    ]);
    assert.deepEqual(verdict(plan(annotated({}, using('3')), autoscaler)), ['Finishes']);
    assert.deepEqual(verdict(plan(cluster(app('web', [0, 1, 2], { pod: () => ({ spec: using('3') }) })), autoscaler)), [
      'Never',
      'NoReplacement',
    ]);
  });

  test('Karpenter asks no budget about a pod that tolerates its taint', () => {
    const web = app('web', [0], { pod: () => ({ spec: { tolerations: [{ operator: 'Exists' }] } }) });
    const found = plan(cluster(web, { budgets: [guard('web', { minAvailable: 1 })] }), { tool: 'karpenter' });
    assert.deepEqual([found.outcome, downtime(found), found.notes[0].reason], ['Finishes', ['web'], 'ToleratesCordon']);
  });

  test("kubectl evicts an Advanced DaemonSet's pod with no flag, and it comes back", () => {
    const agent = { ...k.workload('DaemonSet', 'agent'), apiVersion: 'apps.kruise.io/v1alpha1' };
    const tolerations = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];
    const pods = [
      k.pod('agent-0', agent, { spec: { tolerations, nodeSelector: { 'kubernetes.io/hostname': 'node-0' } } }),
    ];
    const found = plan(cluster({ owners: [agent], pods }));
    assert.deepEqual(
      [found.flags, found.waves.length, found.stranded, found.notes[0].reason],
      [[], 1, [], 'ToleratesCordon'],
    );
  });
});

describe('options', () => {
  const nodes = k.range(4).map((i) => node(i, { labels: { zone: 'aabb'[i] } }));
  const zoned = cluster(app('web', [0, 1]), app('api', [1, 2]), { nodes, budgets: [guard('web')] });

  test('a selector chooses the nodes, together or in batches', () => {
    assert.match(plan(zoned, { selector: 'zone=a' }, []).message, /^the drain of node-0, node-1 finishes/);
    assert.deepEqual(plan(zoned, { selector: 'zone in (a)', batchSize: 2 }, []).batches, [['node-0'], ['node-1']]);
    for (const selector of ['zone=c', 'zone in a'])
      assert.equal(answer('drain', { options: { selector }, context: zoned }).error.path, 'options.selector');
  });

  test('lost nodes ask no budget', () => {
    const found = plan(zoned, { selector: 'zone=a', lost: true, failOn: ['downtime'] }, []);
    assert.deepEqual([found.outcome, found.passes, downtime(found), found.stranded], ['Finishes', false, ['web'], []]);
    assert.equal(plan(zoned, { selector: 'zone=b', lost: true, failOn: ['downtime', 'stranded'] }, []).passes, true);
    assert.equal(answer('drain', { options: { lost: true }, context: zoned }).error.path, 'options.lost');
  });

  test('a namespace narrows the lists, but not the outcome or the exit code', () => {
    const input = JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: [...three, ...Object.values(app('web', [0])).flat()],
    });
    const run = (...args) =>
      cli(['drain', 'node-0', '-f', '-', '-o', 'json', '--fail-on', 'stranded,downtime', ...args], { input });
    const [own, other] = [run('-n', 'shop'), run('-n', 'other')];
    assert.deepEqual([own.status, downtime(own.json)], [1, ['web']]);
    assert.deepEqual([other.status, other.json.downtime, other.json.waves], [1, [], [[]]]);
  });

  test('a budget that no webhook enforces is left out, but only if the list of webhooks is whole', () => {
    const context = cluster(app('web', [0, 1]), {
      webhooks: [],
      budgets: [k.budget('web', { ...k.byApp('web'), maxUnavailable: 0 })],
    });
    assert.equal(plan(context).outcome, 'Never');
    const { outcome, notes } = plan(context, { checkEnforcement: true });
    assert.deepEqual([outcome, notes[0].reason], ['Finishes', 'BudgetNotEnforced']);
  });
});

describe('batches', () => {
  const ten = k.range(10).map((i) => node(i));

  test('a batch has no more nodes than the others have room for', () => {
    const context = cluster(app('web', k.range(8), { pod: () => ({ spec: using('3') }) }), { nodes: ten });
    const { batches, stranded } = plan(context, {}, []);
    assert.deepEqual([batches.flat().length, Math.max(...batches.map(({ length }) => length)), stranded], [10, 2, []]);
  });

  test('a node that took in pods must give them up in its own turn', () => {
    const context = cluster(app('web', [0, 0]), { nodes: three.slice(0, 2), budgets: [guard('web')] });
    // Each node takes two waves: a retry and a grace period.
    assert.equal(plan(context, {}, []).durationSeconds, 2 * (5 + 30));
  });

  test('no batch takes all the pods of a workload that has no budget', () => {
    const { batches, downtime } = plan(cluster(app('web', [0, 1]), { nodes: ten }), {}, []);
    assert.deepEqual([batches[0].includes('node-1'), downtime], [false, []]);
  });
});
