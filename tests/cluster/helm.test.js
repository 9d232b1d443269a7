// The real helm installs release 0.2.0, upgrades it to this chart, and uninstalls it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { controlPlane, manifest, run, until } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, helm, install, withHelm } from '../support/webhook.js';

describe('the chart, under helm', withHelm, () => {
  let cluster, webhook;
  const web = k.workload('Deployment', 'web', 3);
  const BUDGET = '/apis/policy.kruise.io/v1beta1/namespaces/shop/podunavailablebudgets/web';
  const RELEASE = ['podballast', '-n', 'podballast'];
  const evictionsGet = (code) =>
    until(
      `evictions to get ${code}`,
      async () => (await cluster.evict((await cluster.pods('shop'))[0], '?dryRun=All')).code === code,
      20,
    );
  const upgrade = (...flags) => helm(cluster, 'upgrade', ...RELEASE, `${root}host/chart`, ...flags);
  async function restart() {
    await webhook?.uninstall();
    webhook = await install(cluster, {}, { isReleased: true });
    await webhook.start();
  }
  before(async () => {
    cluster = await controlPlane();
    await cluster.namespace('shop');
    await cluster.deploy('shop', web);
  });
  after(async () => {
    await webhook?.uninstall();
    await cluster.stop();
  });

  test("an upgrade from 0.2.0 keeps its budgets enforced, also with that release's values", async () => {
    await cluster.apply(...JSON.parse(readFileSync(`${root}tests/cluster/samples/definitions-0.2.0.json`, 'utf8')));
    await helm(
      cluster,
      'install',
      ...RELEASE,
      `${root}tests/cluster/samples/podballast-0.2.0.tgz`,
      '--create-namespace',
    );
    await restart();
    await cluster.apply(manifest('shop', k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 0 })));
    await evictionsGet(429);
    assert.match(await upgrade('--reuse-values'), /NOTES:\n.*enforces budgets[^]*podballast doctor/);
    await restart();
    assert.match(await webhook.path(), /^\/validate\/\d+-/);
    await evictionsGet(429);
    await upgrade();
    await evictionsGet(429);
  });

  test("the manual's emergency command lets everything through while podballast is down, and helm undoes it", async () => {
    await webhook.stopAll();
    await evictionsGet(500);
    const [, command] = readFileSync(`${root}docs/operating.md`, 'utf8').match(/emergency\n[^]*?```sh\n([^`]*)```/);
    assert.equal((await run('bash', ['-c', command])).stderr, '');
    await evictionsGet(201);
    await upgrade('--reuse-values');
    await restart();
    await evictionsGet(429);
  });

  test('an audit has no mutating webhook, and the way back restores it', async () => {
    const mutating = async () =>
      (await cluster.call('GET', `${CONFIGURATIONS}/mutatingwebhookconfigurations/podballast`)).code;
    await upgrade('--set', 'audit=true');
    await restart();
    await evictionsGet(201);
    assert.equal(await mutating(), 404);
    await upgrade('--set', 'audit=false');
    await restart();
    await evictionsGet(429);
    assert.match(await webhook.path('mutating'), /^\/mutate\//);
  });

  test('an uninstall removes the webhooks first, and leaves the budgets', async () => {
    const uninstalled = helm(cluster, 'uninstall', ...RELEASE);
    // No container runs here, so the hook's command is run in its place.
    const hook = await until('the hook', async () =>
      (await cluster.pods('podballast')).find(
        ({ metadata, status }) => metadata.labels['job-name'] && status.phase === 'Running',
      ),
    );
    webhook.runHook();
    await cluster.must('PATCH', `/api/v1/namespaces/podballast/pods/${hook.metadata.name}/status`, {
      status: { phase: 'Succeeded' },
    });
    await uninstalled;
    await webhook.stopAll();
    const kinds =
      'validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies,clusterroles';
    assert.doesNotMatch((await cluster.kubectl(['get', kinds, '-o', 'name'])).stdout, /podballast/);
    await evictionsGet(201);
    assert.equal((await cluster.must('GET', BUDGET)).spec.maxUnavailable, 0);
  });
});
