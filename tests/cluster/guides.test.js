// Follows the guides on a real control plane: runs each `console cluster` block, and compares what it prints.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { controlPlane, run } from '../support/control-plane.js';
import { blocks, pagesIn, readersFolder, stepsOf, withCommand } from '../support/manual.js';
import { install, withHelm } from '../support/webhook.js';

const liveSteps = (page) => blocks(page, 'console cluster').flatMap(stepsOf);

/** A page's output as a pattern. `…` stands for any part of a line, and a Deployment's pods may have any suffix. */
function patternOf(output) {
  const escaped = output.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  return new RegExp(`^${escaped.replaceAll('…', '.*').replace(/-[a-z0-9]{10}-[a-z0-9]{5}\b/g, '-\\w+-\\w{5}')}$`);
}

describe('the guides', withHelm, () => {
  let cluster, webhook;
  const NODES = ['node-0', 'node-1', 'node-2', 'node-3', 'node-4', 'node-5'];
  const SPOT = NODES.slice(0, 3);
  const unrun = new Map(pagesIn('docs/guides').map((page) => [page, liveSteps(page)]));
  const patchNodes = (names, patch) =>
    Promise.all(names.map((name) => cluster.must('PATCH', `/api/v1/nodes/${name}`, patch)));
  const cordon = (names, unschedulable = true) => patchNodes(names, { spec: { unschedulable } });
  const settled = (namespace, name) => cluster.settled(namespace, { kind: 'Deployment', metadata: { name } });
  const succeeds = async (args, options) => {
    const { status, stdout, stderr } = await cluster.kubectl(args, options);
    assert.equal(status, 0, stderr);
    return stdout;
  };

  function open(name) {
    const page = `docs/guides/${name}.md`;
    const cwd = readersFolder(page);
    const shell = (command, env) =>
      run('bash', ['-c', `exec 2>&1; ${command}`], {
        cwd,
        env: withCommand({ KUBECACHEDIR: `${cluster.folder}/cache`, ...env }),
      });
    /** Runs the guide's next commands. One that only reads is repeated while the controllers catch up. */
    async function next(count = 1, env = {}) {
      for (let i = 0; i < count; i++) {
        const { command, output } = unrun.get(page).shift();
        const deadline = Date.now() + (/^(podballast|kubectl get) /.test(command) ? 15_000 : 0);
        let printed;
        do printed = (await shell(command, env)).stdout;
        while (!patternOf(output).test(printed) && Date.now() < deadline);
        assert.match(printed, patternOf(output), `${command}\nprinted:\n${printed}\nThe guide says:\n${output}`);
      }
    }
    return { cwd, shell, next };
  }

  before(async () => {
    cluster = await controlPlane();
    webhook = await install(cluster);
    await webhook.start();
    await settled('podballast', 'podballast');
  });
  after(async () => {
    await webhook?.uninstall();
    await cluster.stop();
  });

  describe('with a drain that is stuck', () => {
    let stuck;
    before(async () => {
      const capacity = { cpu: '4', memory: '4Gi', pods: '10' };
      const status = { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] };
      await cluster.must('POST', '/api/v1/nodes', { metadata: { name: 'worker-1' }, status });
      await cordon(NODES);
      stuck = open('stuck-drain');
      await stuck.next();
      await settled('wiki', 'wiki');
      await Promise.all([cordon(NODES, false), cordon(['worker-1'])]);
    });

    test('a snapshot before an upgrade shows the blocker', async () => {
      const guide = open('before-an-upgrade');
      await guide.next();
      const { status, stdout } = await guide.shell('podballast drain -f cluster.json');
      assert.match(stdout, /can never leave: wiki\/wiki-\S+ on worker-1/);
      assert.equal(status, 1);
    });

    test("the npm program finds it with the guide's role, and fails without that role", async () => {
      const guide = open('npm-live-cluster');
      await succeeds(['apply', '-f', `${guide.cwd}/drain-checker.yaml`]);
      async function as(account) {
        const kubeconfig = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
        kubeconfig.users[0].user.token = (await succeeds(['create', 'token', account])).trim();
        writeFileSync(`${guide.cwd}/${account}`, JSON.stringify(kubeconfig));
        return { KUBECONFIG: `${guide.cwd}/${account}` };
      }
      await guide.next(1, await as('drain-checker'));
      const { status, stdout } = await guide.shell('node can-drain.mjs worker-1', await as('default'));
      assert.match(stdout, /Forbidden/);
      assert.doesNotMatch(stdout, /the drain of/);
      assert.equal(status, 1);
    });

    test("the API server refuses the eviction, and after the guide's fix kubectl drains the node", async () => {
      await stuck.next();
      assert.equal((await cluster.evict((await cluster.pods('wiki'))[0])).code, 429);
      await stuck.next(2);
      await succeeds(['drain', 'worker-1', '--timeout=30s']);
    });
  });

  test('a protected service loses one pod at a time, and keeps its namespace', async () => {
    const guide = open('protect-a-service');
    await guide.next(3);
    // A real pod takes longer to start than kubectl takes to send three deletions.
    await cluster.hold('shop');
    await guide.next();
    await cluster.hold('shop', false);
    await guide.next(2);
    await webhook.guards('shop');
    await cluster.hold('shop');
    const { stdout } = await guide.shell('kubectl set image pods -n shop -l app=web web=nginx:1.28');
    assert.deepEqual(
      [/image updated/g, /PodUnavailableBudget shop\/web has no slot/g].map((line) => stdout.match(line)?.length),
      [1, 2],
      stdout,
    );
    await guide.next(2);
  });

  test('the floor holds through a scale-down, and pods go to on-demand nodes when no spot node is left', async () => {
    await patchNodes(NODES, { metadata: { labels: { capacity: 'on-demand' } } });
    await patchNodes(SPOT, { metadata: { labels: { capacity: 'spot' } } });
    const onDemand = async () => {
      await settled('media', 'encoder');
      const pods = (await cluster.pods('media')).filter(({ metadata }) => !metadata.deletionTimestamp);
      return pods.filter(({ spec }) => !SPOT.includes(spec.nodeName)).length;
    };
    const guide = open('on-demand-floor');
    await guide.next();
    await webhook.guards('media');
    await guide.next(2);
    assert.equal(await onDemand(), 2);
    await guide.next(2);
    assert.equal(await onDemand(), 2);

    await cordon(SPOT);
    await cluster.must('PATCH', '/apis/apps.kruise.io/v1alpha1/namespaces/media/workloadspreads/encoder', {
      spec: { scheduleStrategy: { adaptive: { rescheduleCriticalSeconds: 1 } } },
    });
    await succeeds(['scale', 'deployment', 'encoder', '-n', 'media', '--replicas=3']);
    assert.equal(await onDemand(), 3);
  });

  // kruise.test.js makes the handover itself, with the real Kruise.
  test("Kruise's objects are enforced as they are", async () => {
    const guide = open('move-from-kruise');
    await succeeds(['apply', '-f', `${guide.cwd}/invoices.yaml`]);
    await guide.next();
    assert.equal((await cluster.call('DELETE', '/api/v1/namespaces/billing')).code, 403);
  });

  test('every command that a guide shows on a cluster was run', () => {
    assert.deepEqual([...unrun.values()].flat(), []);
  });
});
