// Kruise's own end-to-end specs, with its features handed over to `podballast serve`. KRUISE_E2E names the suite's binary.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { controlPlane, run, until } from '../support/control-plane.js';
import { kruise, withKruise } from '../support/kruise.js';
import { root } from '../support/module.js';
import { install, podballast } from '../support/webhook.js';

const {
  KRUISE_E2E,
  KRUISE_SOURCE,
  KRUISE_E2E_FOCUS = 'PodUnavailableBudget|WorkloadSpread|DeletionProtection',
} = process.env;

// The suite expects a kind from Kubeflow, two custom workloads, and a volume for its one claim.
const CUSTOM_WORKLOADS = [
  { apiVersion: 'kubeflow.org/v1', kind: 'TFJob', replicasPath: 'spec.tfReplicaSpecs.MASTER.replicas' },
  { apiVersion: 'apps.kruise.io/v1alpha1', kind: 'DaemonSet' },
];
const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const TF_JOBS = {
  metadata: { name: 'tfjobs.kubeflow.org' },
  spec: {
    group: 'kubeflow.org',
    scope: 'Namespaced',
    names: { kind: 'TFJob', plural: 'tfjobs' },
    versions: [{ name: 'v1', served: true, storage: true, schema }],
  },
};
const VOLUME = {
  metadata: { name: 'standard' },
  spec: {
    storageClassName: 'standard',
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: '1Gi' },
    hostPath: { path: '/unused' },
  },
};

describe("Kruise's own specs", { skip: withKruise.skip || (!KRUISE_E2E && 'KRUISE_E2E is not set') }, () => {
  let cluster, peer, webhook;
  before(async () => {
    process.env.NODES = 3;
    cluster = await controlPlane();
    await cluster.must('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', TF_JOBS);
    await cluster.must('POST', '/api/v1/persistentvolumes', VOLUME);
    peer = await kruise(cluster);
    await peer.start('PodUnavailableBudgetDeleteGate=false,WorkloadSpread=false');
    webhook = await install(cluster, {
      readable: [{ apiGroups: ['*'], resources: ['*'] }],
      settings: { customWorkloads: CUSTOM_WORKLOADS },
    });
    const replica = await webhook.start();
    await until('the features', async () => (await replica.metric('enforcing')) === 3);
    assert.equal((await podballast('hand-over')).status, 0);
  });
  after(async () => {
    await webhook?.uninstall();
    await peer?.stop();
    await cluster.stop();
  });

  test('pass, apart from those that the manual excuses', async (t) => {
    const report = process.env.KRUISE_E2E_REPORT ?? `${cluster.folder}/report.json`;
    const flags = [
      `-ginkgo.focus=${KRUISE_E2E_FOCUS}`,
      `-ginkgo.json-report=${report}`,
      '-ginkgo.seed=1',
      '-ginkgo.timeout=90m',
    ];
    const { stderr } = await run(KRUISE_E2E, flags, { cwd: `${KRUISE_SOURCE}/test/e2e` });
    const specs = JSON.parse(readFileSync(report, 'utf8'))[0].SpecReports.filter(
      ({ State, LeafNodeType }) => LeafNodeType === 'It' && !/skipped|pending/.test(State),
    );
    const failed = specs.filter(({ State }) => State !== 'passed');
    t.diagnostic(`${specs.length - failed.length} of ${specs.length} specs pass`);
    assert.ok(specs.length > 0, stderr);
    const manual = readFileSync(`${root}docs/kruise.md`, 'utf8');
    const unexcused = failed.filter(({ LeafNodeText }) => !manual.includes(`| \`${LeafNodeText}\``));
    assert.deepEqual(
      unexcused.map(({ LeafNodeText, Failure }) => `${LeafNodeText}: ${Failure.Message}`),
      [],
    );
  });
});
