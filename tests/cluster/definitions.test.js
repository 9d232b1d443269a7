// Moves budgets and spreads from our definitions to those of released Kruise and back, with the real helm.
// KRUISE_RELEASE_SOURCE names a checkout of such a release. Without it, ours are cut down to the fields of v1alpha1.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { parse } from 'yaml';
import { controlPlane, freePorts, manifest, until } from '../support/control-plane.js';
import { root } from '../support/module.js';
import * as k from '../support/objects.js';
import { CONFIGURATIONS, helm, install, podballast, withHelm } from '../support/webhook.js';

const { KRUISE_RELEASE_SOURCE } = process.env;
const BETA_FIELDS =
  /^(requiredNodeSelector|preferredNodeSelector|protectOperations|protectTotalReplicas|ignoredPodSelector)$/;
const OLD = readFileSync(`${root}tests/cluster/samples/definitions-0.2.0.json`, 'utf8');
const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const BUDGET = '/apis/policy.kruise.io/v1alpha1/namespaces/shop/podunavailablebudgets/web';
const SPREAD = '/apis/apps.kruise.io/v1alpha1/namespaces/shop/workloadspreads/web';

const released = JSON.parse(OLD, (key, value) => (BETA_FIELDS.test(key) ? undefined : value)).map(
  ({ spec, ...rest }) =>
    KRUISE_RELEASE_SOURCE
      ? parse(readFileSync(`${KRUISE_RELEASE_SOURCE}/config/crd/bases/${spec.group}_${spec.names.plural}.yaml`, 'utf8'))
      : {
          ...rest,
          spec: { ...spec, versions: [{ ...spec.versions.find(({ name }) => name === 'v1alpha1'), storage: true }] },
        },
);

/** Each field of a schema, with its path. */
const fields = (schema, path = '') => [
  ...(path && !path.endsWith(']') ? [[path, schema]] : []),
  ...Object.entries(schema.properties ?? {}).flatMap(([name, field]) => fields(field, `${path}.${name}`)),
  ...[schema.items, schema.additionalProperties].filter(Boolean).flatMap((inner) => fields(inner, `${path}[]`)),
];
const fieldsOf = ({ spec }) =>
  fields(spec.versions[0].schema.openAPIV3Schema).filter(([path]) => /^\.(spec|status)/.test(path));

describe('the definitions', withHelm, () => {
  let cluster, webhook, chart, spec;
  const web = k.workload('Deployment', 'web', 3);
  const term = { matchExpressions: [{ key: 'kubernetes.io/os', operator: 'In', values: ['linux'] }] };
  const preferred = [{ weight: 1, preference: term }];
  const succeeds = async (...args) => {
    const { status, stdout, stderr } = await podballast(...args);
    assert.equal(status, 0, stdout + stderr);
    return stdout;
  };
  /** The codes for evicting an ignored pod, evicting another, and deleting that. */
  async function verdicts() {
    const [ignored, other] = await cluster.pods('shop');
    const deletion = await cluster.call('DELETE', `/api/v1/namespaces/shop/pods/${other.metadata.name}?dryRun=All`);
    return `${(await cluster.evict(ignored, '?dryRun=All')).code} ${(await cluster.evict(other, '?dryRun=All')).code} ${deletion.code}`;
  }
  async function meansTheSame() {
    await until('the verdicts', async () => (await verdicts()) === '201 429 200', 30);
    const { status } = await cluster.must('GET', BUDGET);
    assert.deepEqual([status.totalReplicas, status.currentAvailable], [5, 3]);
    assert.equal((await cluster.must('GET', SPREAD)).status.subsetStatuses[0].replicas, 3);
  }
  before(async () => {
    cluster = await controlPlane();
    chart = `${cluster.folder}/kruise`;
    mkdirSync(`${chart}/templates`, { recursive: true });
    mkdirSync(`${chart}/files`);
    writeFileSync(`${chart}/Chart.yaml`, 'apiVersion: v2\nname: kruise\nversion: 1.9.0\n');
    writeFileSync(`${chart}/files/all.yaml`, released.map((one) => JSON.stringify(one)).join('\n---\n'));
    writeFileSync(
      `${chart}/templates/all.yaml`,
      '{{ if ne (toString .Values.managed) "false" }}{{ .Files.Get "files/all.yaml" }}{{ end }}',
    );
    await cluster.apply(...JSON.parse(OLD));
    await cluster.namespace('shop');
    await cluster.deploy('shop', web);
    const [{ metadata }] = await cluster.pods('shop');
    await cluster.kubectl(['label', 'pod', '-n', 'shop', metadata.name, 'role=canary']);
    webhook = await install(cluster);
    await webhook.start();
    const objects = [
      k.budget('web', {
        targetRef: k.refTo(web),
        maxUnavailable: 2,
        protectOperations: ['EVICT'],
        protectTotalReplicas: 5,
        ignoredPodSelector: { matchLabels: { role: 'canary' } },
      }),
      k.spread('web', {
        targetRef: k.refTo(web),
        subsets: [
          { name: 'a', maxReplicas: 3, requiredNodeSelector: term, preferredNodeSelector: preferred },
          { name: 'b' },
        ],
      }),
    ];
    for (const object of objects)
      await cluster.kubectl(['apply', '--server-side', '-f', '-'], { input: JSON.stringify(manifest('shop', object)) });
    await until(
      'the statuses',
      async () => (await cluster.must('GET', SPREAD)).status && (await cluster.must('GET', BUDGET)).status,
    );
    await meansTheSame();
  });
  after(async () => {
    await webhook?.uninstall();
    await cluster.stop();
  });
  const installKruise = () =>
    helm(cluster, 'upgrade', '--install', 'kruise', chart, '--take-ownership', '--force-conflicts');

  test("ours describe every field, and hold each of released Kruise's", async () => {
    const { items } = JSON.parse(await succeeds('crds'));
    for (const [index, ours] of items.entries()) {
      assert.deepEqual(
        fieldsOf(ours)
          .filter(([, { description }]) => !description)
          .map(([path]) => path),
        [],
      );
      const paths = fieldsOf(ours).map(([path]) => path);
      assert.deepEqual(
        fieldsOf(released[index])
          .map(([path]) => path)
          .filter((path) => !paths.includes(path)),
        [],
      );
    }
  });

  test("released Kruise's take over what 0.2.0 stored, and nothing is lost", async () => {
    await assert.rejects(cluster.apply(...released), /storedVersions/);
    assert.match(
      await succeeds('migrate-crds', '--to=kruise'),
      /podunavailablebudgets.policy.kruise.io has 1 object in v1alpha1/,
    );
    await installKruise();
    // Nothing may be left that only a cache could still read.
    await cluster.restartApiServer();
    await meansTheSame();
    ({ spec } = await cluster.must('GET', SPREAD));
    assert.deepEqual(spec.subsets[0], {
      name: 'a',
      maxReplicas: 3,
      requiredNodeSelectorTerm: term,
      preferredNodeSelectorTerms: preferred,
    });
    const input = JSON.stringify({ ...manifest('shop', k.spread('web', spec)), apiVersion: 'apps.kruise.io/v1alpha1' });
    assert.equal((await cluster.kubectl(['apply', '--server-side', '-f', '-'], { input })).stderr, '');
    assert.match(await succeeds('migrate-crds', '--to=kruise'), /is Kruise's already/);
    assert.match((await podballast('doctor')).stdout, /problem +uninstalling the Helm release kruise would delete/);
  });

  for (const template of ['its template', 'an empty template, as with external certificates']) {
    test(`hand-over undoes itself, with ${template}`, async () => {
      const path = `${CONFIGURATIONS}/validatingwebhookconfigurations/kruise-validating-webhook-configuration`;
      // These have no rules, so they are never called.
      const webhooks = ['vcloneset', 'vpodunavailablebudget', 'vworkloadspread'].map((name) => ({
        name: `${name}.kb.io`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { service: { namespace: 'kruise-system', name: 'kruise' }, caBundle: btoa('a') },
      }));
      const annotations = { template: template === 'its template' ? JSON.stringify(webhooks) : '' };
      const [collection, name] = path.split(/\/(?=[^/]*$)/);
      await cluster.must('POST', collection, { metadata: { name, annotations }, webhooks });
      const state = async () => {
        const { metadata, webhooks } = await cluster.must('GET', path);
        const { labels, annotations } = (await cluster.must('GET', `${DEFINITIONS}/workloadspreads.apps.kruise.io`))
          .metadata;
        const names = (list) => list.map(({ name }) => name);
        return {
          webhooks,
          template: names(JSON.parse(metadata.annotations.template || '[]')),
          keys: Object.keys(metadata.annotations),
          labels,
          annotations,
        };
      };
      const before = await state();
      await succeeds('hand-over');
      await succeeds('hand-over');
      const handed = await state();
      assert.deepEqual(handed.webhooks, before.webhooks.slice(0, 1));
      assert.deepEqual(handed.template, before.template.slice(0, 1));
      assert.equal(handed.labels['policy.kruise.io/delete-protection'], 'Cascading');
      await succeeds('hand-over', '--undo');
      assert.deepEqual(await state(), before);
      await cluster.must('DELETE', path);
    });
  }

  test("the manual's way out of Kruise's chart leaves every object, even while podballast's webhooks are gone", async () => {
    assert.match(
      await succeeds('migrate-crds', '--to=podballast'),
      /protected from the uninstall of the Helm release kruise/,
    );
    await meansTheSame();
    await webhook.uninstall();
    await helm(cluster, 'upgrade', 'kruise', chart, '--set', 'managed=false');
    await helm(cluster, 'uninstall', 'kruise');
    webhook = await install(cluster);
    await webhook.start();
    await meansTheSame();
  });

  test('an uninstall that skips a step of it cannot delete the definitions', async () => {
    await succeeds('migrate-crds', '--to=kruise');
    await installKruise();
    await succeeds('migrate-crds', '--to=podballast');
    await meansTheSame();
    await assert.rejects(helm(cluster, 'uninstall', 'kruise'), /failed to delete/);
    await meansTheSame();
    assert.deepEqual((await cluster.must('GET', SPREAD)).spec, spec);
  });

  test('kubectl explains a field, and shows the numbers', async () => {
    const explain = () => cluster.kubectl(['explain', 'pub.spec.maxUnavailable']);
    await until('the description', async () => /may be down at once/.test((await explain()).stdout), 20);
    const rows = async (kind) => (await cluster.kubectl(['get', kind, '-n', 'shop', '--no-headers'])).stdout;
    assert.match(await rows('pub'), /^web +0 +3 +3 +5 +2 +web /);
    assert.match(await rows('ws'), /^web +web +Deployment +a +3 +3 +b /);
  });

  test('while a conversion webhook is down, a replica starts, and namespaces without such objects are served', async () => {
    await cluster.namespace('plain');
    await cluster.deploy('plain', k.workload('Deployment', 'web', 2));
    await cluster.apply(
      manifest(
        'plain',
        k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable: 1 }, k.options({ protect: 'DELETE' })),
      ),
    );
    await webhook.stopAll();
    // The objects are stored as v1alpha1, so reading them as v1beta1 takes the webhook, which nothing serves.
    await succeeds('migrate-crds', '--to=kruise');
    const clientConfig = { url: `https://127.0.0.1:${await freePorts(1)}/convert` };
    for (const { metadata, spec } of JSON.parse(OLD)) {
      const conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
      await cluster.must('PATCH', `${DEFINITIONS}/${metadata.name}`, { spec: { conversion, versions: spec.versions } });
    }
    await until(
      'reads to fail',
      async () => (await cluster.call('GET', BUDGET.replace('v1alpha1', 'v1beta1'))).code === 500,
    );
    const replica = await webhook.start();
    assert.equal(await replica.metric('broken_watches'), 2);
    await cluster.hold('plain');
    const [first, second] = await cluster.pods('plain');
    const remove = ({ metadata }, query = '') =>
      cluster.call('DELETE', `/api/v1/namespaces/plain/pods/${metadata.name}${query}`);
    const { code, body } = await remove(first);
    assert.equal(code, 200, body.message);
    assert.match((await remove(second, '?dryRun=All')).body.message, /PodDisruptionBudget plain\/web has no slot left/);
    assert.match((await cluster.evict((await cluster.pods('shop'))[1], '?dryRun=All')).body.message, /cannot decide/);
  });
});
