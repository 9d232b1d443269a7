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
    server = await policyServer(cluster);
  });
  after(async () => {
    await server?.stop();
    await cluster.stop();
  });

  async function deploy(namespace, replicas, spec) {
    const web = k.workload('Deployment', 'web', replicas);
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
});
