// Dumps that are partial or oddly saved. None may look like a cluster whose drain finishes.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { stringify } from 'yaml';
import { cli } from './support/module.js';
import * as k from './support/objects.js';

const scratch = mkdtempSync(`${tmpdir()}/podballast-`);
after(() => rmSync(scratch, { recursive: true }));

const wiki = k.workload('Deployment', 'wiki', 1);
const set = k.workload('ReplicaSet', 'wiki-5f', 1, { owner: wiki });
const [pod] = k.podsOf(set);
const pdb = k.disruptionBudget('wiki', { ...k.byApp('wiki'), minAvailable: 1 });
const nodes = [k.node('node-0'), k.node('node-1')];
const cluster = [...nodes, wiki, set, pod];

const yaml = (value) => stringify(value, { aliasDuplicateObjects: false });
/** As kubectl prints it, with the kind after the items. */
const list = (items, metadata = { resourceVersion: '' }) => yaml({ apiVersion: 'v1', items, kind: 'List', metadata });
const DRAIN = ['drain', 'node-0'];

/** Runs a command on a folder of these texts. */
function run(args, ...texts) {
  const folder = mkdtempSync(`${scratch}/dump-`);
  texts.forEach((text, index) => writeFileSync(`${folder}/${index}.yaml`, text));
  return cli([...args, '-f', folder, '-o', 'json']);
}

test('outputs that were appended to one file are all read', () => {
  for (const text of [list([pdb]) + list(cluster), list(cluster) + list([pdb]), yaml(pdb) + list(cluster)]) {
    const { status, json, stderr } = run(DRAIN, text);
    assert.deepEqual([status, json.outcome, stderr], [1, 'Never', '']);
  }
});

test('manifests with no dashes between them are all read, with a warning at the line', () => {
  const { json, stderr } = run(DRAIN, [pdb, ...cluster].map(yaml).join(''));
  assert.equal(json.outcome, 'Never');
  assert.match(stderr, new RegExp(`0.yaml:${yaml(pdb).split('\n').length}: there is no \`---\``));
});

test('a key that a template wrote twice does not split its object', () => {
  const { json, stderr } = run(DRAIN, list(cluster), `apiVersion: policy/v1beta1\n${yaml(pdb)}`);
  assert.deepEqual([json.outcome, stderr], ['Never', '']);
});

const cutShort = list([pdb]).split('kind: List')[0];
const refusal = 'Error from server (Forbidden): poddisruptionbudgets.policy is forbidden\n';
for (const [what, text, message] of [
  ['a list that is cut short', cutShort, /1.yaml:1: .*cut short/],
  ['a cut list with another after it', cutShort + list([]), /1.yaml:1: .*cut short/],
  ['a Status', '{"kind":"Status","apiVersion":"v1","reason":"Forbidden","code":403}', /refusal.*Forbidden/],
  ["kubectl's error", refusal, /1.yaml:1: this is an error message/],
  ["kubectl's error beside a list", list([]) + refusal, /1.yaml:6: this is an error message/],
  ['an unknown resource', `error: the server doesn't have a resource type "pub"\n${list([])}`, /error message/],
  ['a first page', list([], { continue: 'next', resourceVersion: '7' }), /1.yaml:5: this is one page/],
]) {
  test(`${what} is an error, in lint too`, () => {
    for (const args of [DRAIN, ['lint']]) {
      const { status, stderr } = run(args, list(cluster), text);
      assert.equal(status, 2);
      assert.match(stderr, message);
    }
  });
}

for (const [what, text, message] of [
  ['JSON that is cut short', JSON.stringify({ kind: 'List', items: [pdb] }).slice(0, -9), /1.yaml:1: /],
  ['a misspelt budget', yaml({ ...pdb, kind: 'PodDisruptionBuget' }), /1.yaml:2: .*write PodDisruptionBudget/],
  ['a misspelt pod', yaml({ ...pod, kind: 'pod' }), /write Pod/],
  ['a short name', yaml({ ...pdb, kind: 'PDB' }), /`PDB` is not a kind of `policy\/v1`/],
  ['a pod in the wrong group', yaml({ ...pod, apiVersion: 'apps/v1' }), /Pod is not in the API group/],
  ['an item that is no object', list([{ spec: pdb.spec }]), /this object has no kind/],
  ['a budget with no name', yaml({ ...pdb, metadata: { generateName: 'a' } }), /no metadata.name/],
]) {
  test(`${what} is an error, and in lint a finding`, () => {
    const [drain, lint] = [DRAIN, ['lint']].map((args) => run(args, list(cluster), text));
    assert.deepEqual([drain.status, lint.status], [2, 1]);
    assert.match(drain.stderr, message);
    const [{ location, message: said, fix }] = lint.json.findings;
    assert.match(`${location.file}:${location.line}: ${said}; ${fix}`, message);
  });
}

test('a file with no object, or a budget with no spec, stops every command but lint', () => {
  for (const text of ['', 'No resources found\n', 'replicaCount: 2\n', yaml({ ...pdb, spec: undefined })]) {
    for (const args of [DRAIN, ['status'], ['can-i', 'evict', pod.metadata.name], ['order', '--for', 'delete']]) {
      const { status, stderr } = run(args, list(cluster), text);
      assert.equal(status, 2);
      assert.match(stderr, /1.yaml( holds no Kubernetes objects|:1: .* has no spec)/);
    }
    assert.notEqual(run(['lint'], list(cluster), text).status, 2);
  }
});

test('a budget that no pod could match, as it is written, is an error at its line', () => {
  for (const [changed, message] of [
    [{ ...pdb, spec: { ...pdb.spec, ...k.byApp('wiki.') } }, /1.yaml:\d+: spec.selector.*`wiki.` is not a valid label/],
    [{ ...pdb, metadata: { name: 'wiki', namespace: 'Shop' } }, /1.yaml:5: .*`Shop` is not a valid namespace/],
  ]) {
    const { status, stderr } = run(DRAIN, list(cluster), yaml(changed));
    assert.equal(status, 2);
    assert.match(stderr, message);
  }
});

test('the pages of a list are read if none is missing', () => {
  const page = (items, remainingItemCount) =>
    list(items, { resourceVersion: '7', ...(remainingItemCount && { continue: 'next', remainingItemCount }) });
  const pages = [page(nodes, 4), page([wiki, set], 2), page([pod, pdb])];
  assert.equal(run(DRAIN, ...pages).json.outcome, 'Never');
  assert.match(run(DRAIN, pages[0], pages[2]).stderr, /one page of a list/);
});

test('workloads with no pod at all give no plan and no status', () => {
  for (const args of [DRAIN, ['status']]) {
    const { status, stderr } = run(args, list([...nodes, wiki, set, pdb]));
    assert.equal(status, 2);
    assert.match(stderr, /no pod/);
  }
});

test("status does not take a target for gone when its pods' controllers are missing too", () => {
  const budget = k.budget('wiki', { targetRef: k.refTo(wiki), maxUnavailable: 1 });
  assert.match(run(['status'], list([pod, budget])).stderr, /Deployment shop\/wiki, which the input lacks/);
});

test('lint refuses a namespace that the input does not have', () => {
  assert.match(run(['lint', '-n', 'shpo'], list([...cluster, pdb])).stderr, /no object in namespace `shpo`/);
});

test("lint keeps an error when the pods' controllers are absent, or says what it could not check", () => {
  const found = (...items) =>
    run(['lint'], list(items))
      .json.findings.filter(({ code }) => code !== 'unhealthy-pods-block')
      .map(({ code, severity }) => [severity, code]);
  assert.deepEqual(found(wiki, pod, pdb), [['error', 'budget-never-allows']]);
  assert.deepEqual(found(pod, pdb), [['warning', 'scale-unknown']]);
  const frozen = k.disruptionBudget('wiki', { ...k.byApp('wiki'), maxUnavailable: 0 });
  assert.deepEqual(found(pod, frozen), [['error', 'budget-never-allows']]);
});

test('lint checks the labels of namespaces and volumes', () => {
  const labels = { 'policy.kruise.io/delete-protecton': 'Always' };
  const objects = ['Namespace', 'PersistentVolume'].map((kind) => ({
    apiVersion: 'v1',
    kind,
    metadata: { name: 'a', labels },
  }));
  const { findings } = run(['lint'], list(objects)).json;
  assert.deepEqual(
    findings.map(({ object }) => [object.kind, object.namespace]),
    [
      ['Namespace', ''],
      ['PersistentVolume', ''],
    ],
  );
});
