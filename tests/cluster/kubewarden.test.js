// The policies in the real policy-server and kwctl. POLICY_SERVER and KWCTL name those binaries; STORMS is how many
// times each storm is run.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlane, manifest, run, until } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';
import { optionTrials } from '../support/option-trials.js';
import { policyServer } from '../support/policy-server.js';

const { POLICY_SERVER, KWCTL, STORMS = 10 } = process.env;

describe('in Kubewarden', { skip: !(POLICY_SERVER && KWCTL) && 'POLICY_SERVER and KWCTL are not set' }, () => {
  let cluster, server;
  before(async () => {
    cluster = await controlPlane();
    server = await policyServer(
      cluster,
      {},
      {
        'budget-trial': { of: 'budget', mode: 'monitor', failurePolicy: 'Ignore' },
        'budget-monitor': { of: 'budget', mode: 'monitor' },
      },
    );
  });
  after(async () => {
    await server?.stop();
    await cluster.stop();
  });

  async function deploy(namespace, replicas, spec, web = k.workload('Deployment', 'web', replicas)) {
    Object.assign(web.spec.template.spec, spec);
    await cluster.namespace(namespace);
    return cluster.deploy(namespace, web);
  }

  test("without Kruise's definitions, pods are created and evicted freely", async () => {
    await deploy('plain', 2);
    const { status, stderr } = await cluster.kubectl([
      'drain',
      (await cluster.pods('plain'))[0].spec.nodeName,
      '--dry-run=server',
      '--timeout=20s',
    ]);
    assert.deepEqual([status, stderr], [0, '']);
    await cluster.installKruiseDefinitions();
  });

  test('invalid budgets and protected objects are refused', async () => {
    await assert.rejects(
      cluster.apply(manifest('plain', k.budget('bad', { ...k.byApp('web'), maxUnavailable: '150%' }))),
      /spec.maxUnavailable/,
    );
    await cluster.kubectl(['label', 'namespace', 'plain', 'policy.kruise.io/delete-protection=Cascading']);
    const refusal = await until(
      'the label to be seen',
      async () => (await cluster.kubectl(['delete', 'namespace', 'plain', '--dry-run=server'])).stderr,
    );
    assert.match(refusal, /2 active pods/);
  });

  test('kwctl inspects and runs the modules as they are', async () => {
    const web = await deploy('kwctl', 1);
    const [pod] = await cluster.pods('kwctl');
    // kwctl checks the certificate of a server that is given by address against another name.
    const byName = `${cluster.folder}/kwctl.kubeconfig`;
    writeFileSync(byName, readFileSync(process.env.KUBECONFIG, 'utf8').replace('127.0.0.1', 'localhost'));
    const resource = { group: '', version: 'v1', resource: 'pods' };
    const request = (request) =>
      JSON.stringify({ ...request, namespace: 'kwctl', resource, userInfo: { username: 'operator' } });
    const subject = { apiVersion: 'v1', kind: 'Pod', ...pod };
    const guarded = {
      ...web,
      metadata: { ...web.metadata, labels: { 'policy.kruise.io/delete-protection': 'Always' } },
    };
    const inline = (spec) => [
      { metadata: { namespace: 'kwctl', name: 'web' }, spec: { targetRef: k.refTo(web), ...spec } },
    ];
    for (const [name, input, settings, expected] of [
      ['budget', k.eviction(subject), { budgets: inline({ maxUnavailable: 0 }) }, /has no slot left.*"code":429/],
      [
        'spread',
        k.creation({ ...subject, metadata: { ...pod.metadata, name: undefined } }),
        { spreads: inline({ subsets: [{ name: 'a', maxReplicas: 5 }] }) },
        /"patchType":"JSONPatch"/,
      ],
      ['protection', k.deletion(guarded), {}, /is protected by.*"code":403/],
    ]) {
      const module = `${root}dist/policies/${name}.wasm`;
      const env = {
        ...process.env,
        KUBECONFIG: byName,
        XDG_CACHE_HOME: cluster.folder,
        XDG_CONFIG_HOME: cluster.folder,
      };
      assert.match(
        (await run(KWCTL, ['inspect', module, '-o', 'yaml'], { env })).stdout,
        new RegExp(`podballast-${name}`),
      );
      writeFileSync(`${cluster.folder}/request.json`, request(input));
      const trust = ['--sigstore-trust-config', `${cluster.folder}/trust.json`];
      const { stdout, stderr } = await run(
        KWCTL,
        [
          'run',
          ...trust,
          '--allow-context-aware',
          '-r',
          `${cluster.folder}/request.json`,
          '--settings-json',
          JSON.stringify(settings),
          module,
        ],
        { env },
      );
      assert.match(stdout, expected, stderr);
    }
  });

  test('a real kubectl drain waits, and then finishes', async () => {
    const web = await deploy('drained', 3, {
      affinity: {
        nodeAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [
            {
              weight: 100,
              preference: { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['node-0'] }] },
            },
          ],
        },
      },
    });
    await cluster.apply(manifest('drained', k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 1 })));
    const { status, stderr } = await cluster.kubectl(['drain', 'node-0', '--timeout=180s']);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /waits for its turn/);
    await cluster.kubectl(['uncordon', 'node-0']);
  });

  /** Twelve cordoned nodes with one pod each, and twelve new ones. Resolves to what `work` makes of the old ones' names. */
  async function withPool(namespace, rule, work, workload) {
    const capacity = { cpu: '4', memory: '4Gi', pods: '10' };
    const addNodes = async (prefix) => {
      const names = k.range(12).map((i) => `${namespace}-${prefix}-${10 + i}`);
      for (const name of names) {
        await cluster.must('POST', '/api/v1/nodes', {
          metadata: { name, labels: { 'kubernetes.io/hostname': name, pool: namespace } },
          status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
        });
      }
      return names;
    };
    const old = await addNodes('old');
    try {
      const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: k.byApp('web').selector };
      const web = await deploy(
        namespace,
        12,
        {
          nodeSelector: { pool: namespace },
          affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
        },
        workload,
      );
      await cluster.apply(manifest(namespace, rule));
      await addNodes('new');
      await cluster.kubectl(['cordon', ...old]);
      await sleep(2000);
      return await work(old, web);
    } finally {
      await cluster.kubectl(['delete', 'deployment,statefulset,pdb', '--all', '-n', namespace]);
      await cluster.kubectl(['delete', 'nodes', '-l', `pool=${namespace}`]);
    }
  }
  const protecting = (maxUnavailable) =>
    k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable }, k.options({ protect: 'DELETE' }));

  test('a pool upgrade under an annotated PodDisruptionBudget is never refused by the policy', async (t) => {
    const upgrade = (namespace) =>
      withPool(namespace, protecting(1), async (nodes) => {
        const start = performance.now();
        for (const node of nodes) {
          const { status, stderr } = await cluster.kubectl(['drain', node, '--timeout=60s']);
          assert.equal(status, 0, stderr);
          assert.doesNotMatch(stderr, /admission webhook/);
        }
        return Math.round(performance.now() - start);
      });
    const guarded = await upgrade('guarded');
    await server.register();
    const bare = await upgrade('bare').finally(() => server.register('budget', 'spread', 'protection'));
    t.diagnostic(`${guarded} ms, and ${bare} ms with no policy`);
  });

  test('deletions one at a time stop at the limit of an annotated PodDisruptionBudget', async () => {
    await deploy('deleted', 8);
    await cluster.apply(manifest('deleted', protecting(3)));
    await cluster.hold('deleted');
    await sleep(2000);
    const codes = [];
    for (const { metadata } of await cluster.pods('deleted'))
      codes.push((await cluster.call('DELETE', `/api/v1/namespaces/deleted/pods/${metadata.name}`)).code);
    assert.deepEqual(codes, [200, 200, 200, 429, 429, 429, 429, 429]);
  });

  test('under a PodUnavailableBudget alone, each node of a pool gets its turn within a round', async (t) => {
    await withPool('rounds', k.budget('web', { ...k.byApp('web'), maxUnavailable: 1 }), async () => {
      // A node joins the round with the first turn after its announcement is 3 s old.
      await sleep(3000 + 8300);
      // Dry runs leave all twelve waiting, which is the longest that a round gets. A round holds 20 tries, 5 s apart.
      const triesOf = async (pod) => {
        for (let tries = 1; tries <= 21; tries++, await sleep(5000))
          if ((await cluster.evict(pod, '?dryRun=All')).code === 201) return tries;
        return Infinity;
      };
      const tries = await Promise.all((await cluster.pods('rounds')).map(triesOf));
      t.diagnostic(`tries: ${tries.sort((a, b) => a - b)}`);
      assert.ok(tries.length === 12 && tries.every((count) => (count - 1) * 5000 <= 12 * 8300), `${tries}`);
    });
  });

  for (const [kind, more] of Object.entries({
    StatefulSet: {},
    Deployment: { strategy: { rollingUpdate: { maxUnavailable: 1 } } },
  })) {
    test(`a restart moves a ${kind} off a cordoned pool with no turn`, async () => {
      const namespace = `restart-${kind.toLowerCase()}`;
      const restart = async (old, web) => {
        await cluster.kubectl(['rollout', 'restart', '-n', namespace, `${kind}/web`]);
        await cluster.settled(namespace, web);
        const active = (await cluster.pods(namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);
        assert.equal(active.filter(({ spec }) => old.includes(spec.nodeName)).length, 0);
      };
      await withPool(namespace, protecting(1), restart, k.workload(kind, 'web', 12, { spec: more }));
    });
  }

  /** A Deployment whose first `cap` pods are on demand, and whose pods take `stopMillis` to stop. */
  async function deployWithSpread(namespace, replicas, cap, stopMillis) {
    const web = k.workload('Deployment', 'web', replicas);
    web.spec.template.metadata.annotations = { 'test/stop-ms': `${stopMillis}` };
    await cluster.namespace(namespace);
    const subsets = [{ name: 'on-demand', maxReplicas: cap }, { name: 'spot' }];
    await cluster.apply(manifest(namespace, k.spread('web', { targetRef: k.refTo(web), subsets })));
    await sleep(1000);
    return cluster.deploy(namespace, web);
  }

  test('five evictions in a row leave five on-demand pods after each, though pods take 3 s to stop', async () => {
    await deployWithSpread('drift', 8, 5, 3000);
    const onDemand = async () => {
      const active = await until('eight pods', async () => {
        const pods = (await cluster.pods('drift')).filter(({ metadata }) => !metadata.deletionTimestamp);
        return pods.length === 8 && pods.every(({ status }) => status.phase === 'Running') && pods;
      });
      return active.filter((pod) => k.subsetOf(pod) === 'on-demand');
    };
    for (const round of k.range(5)) {
      assert.equal((await cluster.evict((await onDemand())[round])).code, 201);
      assert.equal((await onDemand()).length, 5, `eviction ${round}`);
    }
  });

  test('pods that are evicted just before the names change are all replaced', async () => {
    const web = await deployWithSpread('boundary', 14, 10, 200);
    const onDemand = async () =>
      (await cluster.pods('boundary')).filter(
        (pod) => k.subsetOf(pod) === 'on-demand' && !pod.metadata.deletionTimestamp,
      );
    // Each event of these pods makes their controller try again. If each try is refused, it backs off for 17 minutes.
    const pods = await onDemand();
    await sleep(15_000 - (Date.now() % 15_000) + 12_550);
    await Promise.all(pods.map((pod, index) => sleep(100 * index).then(() => cluster.evict(pod))));
    await until('their replacements', async () => (await onDemand()).length >= 10, 30);
    await cluster.settled('boundary', web);
    assert.equal((await onDemand()).length, 10);
  });

  optionTrials(
    {
      get cluster() {
        return cluster;
      },
      guards: () => sleep(1000),
    },
    { readOnly: true },
  );

  for (const mode of ['spread', 'drain']) {
    test(`every ${mode} storm admits exactly the limit`, async (t) => {
      for (const round of k.range(Number(STORMS))) {
        const result = await cluster.storm(mode);
        t.diagnostic(JSON.stringify(result));
        assert.deepEqual([result.admitted, result.unassigned ?? 0], [5, 0], `run ${round}`);
      }
    });
  }

  test('unannounced requests keep the limit one at a time, and pass at least that many in parallel', async (t) => {
    for (const mode of ['evict', 'delete']) {
      const [alone, together] = [await cluster.storm(mode, '--parallel', '1'), await cluster.storm(mode)];
      t.diagnostic(`${mode}: ${alone.admitted} one at a time, ${together.admitted} in parallel`);
      assert.equal(alone.admitted, 5);
      assert.ok(together.admitted >= 5);
    }
  });

  const tryDeleting = ({ metadata: { namespace, name } }) =>
    cluster.call('DELETE', `/api/v1/namespaces/${namespace}/pods/${name}?dryRun=All`);

  test('missing RBAC is a 429 with the cause, and pods are still created', async () => {
    const bindings = ['budget', 'spread'].map(
      (name) => `/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/podballast-${name}`,
    );
    const bind = (name) =>
      Promise.all(
        bindings.map((path) =>
          cluster.must('PATCH', path, { subjects: [{ kind: 'ServiceAccount', namespace: 'kubewarden', name }] }),
        ),
      );
    await bind('another');
    try {
      await deploy('unbound', 1);
      const { code, body } = await tryDeleting((await cluster.pods('unbound'))[0]);
      assert.equal(code, 429);
      assert.match(body.message, /is forbidden: User/);
    } finally {
      await bind('policy-server');
    }
  });

  // It stops the policy server, so it comes last.
  test('a trial refuses nothing, and no outage holds up a deletion that cannot wait', async () => {
    await deploy('trial', 2);
    await cluster.apply(manifest('trial', k.budget('web', { ...k.byApp('web'), maxUnavailable: 0 })));
    const [pod, preempted] = await cluster.pods('trial');
    const codeUnder = async (name, subject = pod) => (await server.register(name), (await tryDeleting(subject)).code);
    assert.deepEqual([await codeUnder('budget'), await codeUnder('budget-trial')], [429, 200]);
    await server.stop();
    assert.deepEqual([await codeUnder('budget-monitor'), await codeUnder('budget-trial')], [500, 200]);
    await cluster.must('PATCH', `/api/v1/namespaces/trial/pods/${preempted.metadata.name}/status`, {
      status: {
        conditions: [
          {
            type: 'DisruptionTarget',
            status: 'True',
            reason: 'PreemptionByScheduler',
            lastTransitionTime: k.iso(Date.now()),
          },
        ],
      },
    });
    assert.deepEqual([await codeUnder('budget'), await codeUnder('budget', preempted)], [500, 200]);
  });
});
