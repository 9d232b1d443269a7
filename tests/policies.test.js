import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { resolve } from 'podballast';
import { parse, parseAllDocuments } from 'yaml';
import { cases, patched } from './support/cases.js';
import { root } from './support/module.js';
import * as k from './support/objects.js';
import { policy } from './support/wapc.js';

const policies = Object.fromEntries(['budget', 'spread', 'protection'].map((name) => [name, policy(name)]));
const { budget, spread, protection } = policies;

test('each policy is small, carries its metadata, and ships a manifest that agrees with it', () => {
  for (const [name, { size, metadata, invoke }] of Object.entries(policies)) {
    assert.ok(size <= 750_000, `${name} has ${size} bytes`);
    assert.equal(invoke('protocol_version', null), 'v1');
    const file = (file) => readFileSync(`${root}policies/${name}/${file}`, 'utf8');
    const [{ spec }, role] = parseAllDocuments(file('policy.yaml')).map((document) => document.toJS());
    // Metadata has no match conditions, so a manifest that is scaffolded from it must not reach the kubelets' writes.
    const isStatus = ({ resources }) => resources.join() === 'pods/status';
    assert.equal(spec.rules.some(isStatus), /InPlaceUpdateReady/.test(JSON.stringify(spec.matchConditions ?? [])));
    assert.deepEqual(
      [spec.rules.filter((rule) => !isStatus(rule)), spec.contextAwareResources, spec.mutating],
      [metadata.rules, metadata.contextAwareResources, metadata.mutating],
    );
    assert.equal(invoke('validate_settings', spec.settings).valid, true);
    assert.equal(spec.timeoutEvalSeconds, spec.timeoutSeconds);
    for (const { apiVersion, kind } of spec.contextAwareResources) {
      const covers = ({ apiGroups, resources }) =>
        apiGroups.includes(apiVersion.split('/').at(-2) ?? '') && resources.includes(`${kind.toLowerCase()}s`);
      assert.ok(role.rules.some(covers), `${name} has no RBAC for ${kind}`);
    }
    assert.equal(
      invoke('validate_settings', parse(file('README.md').match(/```yaml\n([^`]*)```/)?.[1] ?? 'settings: {}').settings)
        .valid,
      true,
    );
    assert.ok(parse(file('questions-ui.yml')).questions.length > 0);
  }
});

for (const [name, { validate }] of Object.entries(policies)) {
  test(`${name}.wasm decides the cases as the plain module does, through its field masks`, async () => {
    // In the spread suite, S1 is about a budget's denial.
    const suiteOf = (title) => (title.startsWith('spread/S1/') ? 'budget' : title.split('/')[0]);
    const chosen = cases.filter((one) => suiteOf(one.name) === name && one.op === 'admit' && one.expect.ok);
    let asRecorded = 0;
    for (const { name: title, input, expect } of chosen) {
      const { settings: { exempt, customWorkloads, cloneSetRevisions } = {} } = input;
      const context = { now: k.NOW, ...input.context };
      const [request, settings] = [
        input.request.request ?? input.request,
        { exempt, customWorkloads, cloneSetRevisions },
      ];
      const ofKind = (kind, list) => [list ?? []].flat().map((object) => ({ apiVersion: 'v1', kind, ...object }));
      const slots = {
        pods: ofKind('Pod', [context.pod ?? [], context.pods ?? []].flat()),
        nodes: ofKind('Node', context.nodes),
        claims: ofKind('PersistentVolumeClaim', context.claims),
      };
      const everything = { ...context, ...slots, pod: slots.pods, node: slots.nodes };
      const objects = ['pods', 'nodes', 'claims', 'owners', 'budgets', 'spreads', 'customObjects'].flatMap(
        (slot) => everything[slot] ?? [],
      );
      const fetch = ({ slot, kind, name }) =>
        name
          ? (everything[slot]?.find(
              (one) =>
                one.kind === kind &&
                one.metadata.name === name &&
                [undefined, request.namespace].includes(one.metadata.namespace),
            ) ?? null)
          : (everything[slot] ?? []);
      const plain = await resolve(
        'admit',
        {
          request,
          context: { now: context.now, ...(name === 'protection' && { pods: slots.pods }) },
          settings: { ...settings, readOnly: true, rules: [name] },
        },
        fetch,
      );

      const named = [
        ...objects,
        ...objects.flatMap(({ metadata, spec }) => [...(metadata.ownerReferences ?? []), spec?.targetRef ?? []]),
        ...(context.notFound ?? []),
      ];
      const { spec } = request.oldObject ?? {};
      const granted = [
        ...named,
        ...(spec?.names
          ? spec.versions.map((version) => ({ apiVersion: `${spec.group}/${version.name}`, kind: spec.names.kind }))
          : []),
      ];
      const reply = validate(request, { objects, granted, now: context.now }, settings);
      assert.deepEqual(
        [reply.accepted, reply.code ?? undefined, reply.message ?? plain.message],
        [plain.allowed, plain.code, plain.message],
        title,
      );
      assert.deepEqual(
        [reply.mutated_object ?? request.object, reply.warnings ?? []],
        [patched(request.object, plain.patch), plain.warnings],
        title,
      );
      // A case that rests on a stored count or on a reservation being written does not apply to this host.
      if (context.pods && plain.reason !== 'WaitingForTurn') {
        assert.equal(reply.accepted, expect.ok.allowed ?? reply.accepted, title);
        asRecorded++;
      }
    }
    assert.ok(chosen.length > 250 && asRecorded > 50, `${chosen.length} cases, ${asRecorded} as recorded`);
  });
}

const web = k.workload('Deployment', 'web', 3);
const set = k.workload('ReplicaSet', 'web-a', 3, { owner: web });
const pods = k.podsOf(set);
const guard = k.budget('guard', { targetRef: k.refTo(web), maxUnavailable: 0 });
const zones = k.spread('zones', { targetRef: k.refTo(web), subsets: [{ name: 'a', maxReplicas: 9 }, { name: 'b' }] });
const bare = [web, set, ...pods];
const inline = ({ metadata: { name, namespace }, spec }) => [{ metadata: { name, namespace }, spec }];

test('pods in the middle of any kind of update count as they do in the plain module', async () => {
  const chosen = cases.filter(({ name }) => /reconcile-(in-place|sidecar|digest|labels|phases)/.test(name));
  for (const { name, input, expect } of chosen) {
    const { now, owners, budgets } = input.context;
    const objects = [...input.context.pods, ...owners, ...budgets].map((object) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      ...object,
    }));
    const [{ status }] = expect.ok.budgets.$unordered ?? expect.ok.budgets;
    const strict = [{ ...budgets[0], spec: { ...budgets[0].spec, maxUnavailable: undefined, minAvailable: 1000 } }];
    const replies = input.context.pods.map((pod) =>
      budget.validate(k.eviction({ apiVersion: 'v1', ...pod }), {
        objects: [...objects.filter((one) => !budgets.some(({ kind }) => kind === one.kind)), ...strict],
        granted: owners,
        now,
      }),
    );
    const refusals = replies.filter(({ accepted }) => !accepted);
    assert.equal(refusals.length > 0, status.currentAvailable > 0, name);
    for (const { message } of refusals) assert.match(message, new RegExp(`: ${status.currentAvailable} of `), name);
  }
  assert.ok(chosen.length > 100);
});

test('a request that no budget or spread concerns lists no pods', () => {
  const other = { targetRef: { ...k.refTo(web), name: 'other' } };
  const objects = [
    ...bare,
    k.budget('guard', { ...other, maxUnavailable: 0 }),
    k.budget('picky', { ...k.byApp('db'), maxUnavailable: 0 }),
    k.spread('zones', { ...zones.spec, ...other }),
  ];
  for (const { accepted, queries } of [
    budget.validate(k.eviction(pods[0]), { objects }),
    budget.validate(k.deletion(pods[0]), { objects: bare }),
    spread.validate(k.creation(k.newPod(set)), { objects }),
  ]) {
    assert.equal(accepted, true);
    assert.deepEqual(
      queries.filter(({ kind, name }) => kind === 'Pod' && !name),
      [],
    );
  }
});

test('an eviction that only a PodDisruptionBudget covers takes one query and no turn, and a deletion stops at its limit', () => {
  const native = k.disruptionBudget('web', { ...k.byApp('web'), maxUnavailable: 1 }, k.options({ protect: 'DELETE' }));
  const { accepted, queries } = budget.validate(k.eviction(pods[0]), {
    objects: [...bare, native, k.cordoned('node-0', k.NOW)],
  });
  assert.deepEqual([accepted, queries.map(({ kind }) => kind)], [true, ['PodUnavailableBudget']]);
  assert.equal(budget.validate(k.deletion(pods[0]), { objects: [...bare, native] }).accepted, true);
  assert.equal(budget.validate(k.deletion(pods[1]), { objects: [web, set, ...pods.slice(1), native] }).code, 429);
});

test('containers are listed only where a pod under the same budget has been changed', () => {
  const limit = k.budget('guard', { targetRef: k.refTo(web), maxUnavailable: 1 });
  const withMetadata = (pod, more) => ({ ...pod, metadata: { ...pod.metadata, ...more } });
  const changed = (pod) => withMetadata(pod, { generation: 2 });
  const pinned = (pod, digest) => k.running(pod, 'app@sha256:2', `app@sha256:${digest}`);
  const state = JSON.stringify({ lastContainerStatuses: { app: { imageID: 'old' } } });
  const updated = (pod, imageID) =>
    withMetadata(k.running(pod, 'app:2', imageID), { annotations: { 'apps.kruise.io/inplace-update-state': state } });
  const extent = ({ field_masks: masks }) =>
    (masks.includes('status.containerStatuses.imageID') && 'statuses') ||
    (masks.includes('spec.containers.image') ? 'images' : 'least');
  const evict = (first, second, ...others) => {
    const objects = [web, set, limit, first, second, ...pods.slice(2), ...others];
    const { accepted, queries } = budget.validate(k.eviction(first), { objects });
    return [accepted, ...queries.filter(({ kind, name }) => kind === 'Pod' && !name).map(extent)];
  };
  const [first, second] = pods;
  const db = k.workload('StatefulSet', 'db', 1);
  assert.deepEqual(evict(first, second), [true, 'least']);
  assert.deepEqual(evict(pinned(first, 1), pinned(second, 1)), [true, 'least']);
  assert.deepEqual(evict(first, second, db, changed(pinned(k.pod('db-0', db), 1))), [true, 'least']);
  assert.deepEqual(evict(first, changed(withMetadata(second, { deletionTimestamp: k.NOW }))), [false, 'least']);
  assert.deepEqual(evict(first, changed(second)), [true, 'least', 'images']);
  assert.deepEqual(evict(...[first, second].map((pod) => withMetadata(pod, { generation: 0 }))), [true, 'images']);
  assert.deepEqual(evict(changed(pinned(first, 2)), changed(pinned(second, 2))), [true, 'statuses']);
  assert.deepEqual(evict(pinned(first, 2), changed(pinned(second, 1))), [false, 'least', 'statuses']);
  assert.deepEqual(evict(first, changed(pinned(second, 1))), [false, 'least', 'images', 'statuses']);
  assert.deepEqual(evict(first, updated(second, 'old')), [false, 'least', 'statuses']);
  assert.deepEqual(evict(first, updated(second, 'new')), [true, 'least', 'statuses']);
});

test('among many other pods, a verdict is what it is without them, unless a budget counts them', () => {
  const crowd = k.workload('StatefulSet', 'crowd', 400);
  const others = [crowd, ...k.podsOf(crowd).map((pod, index) => k.withReady(pod, index > 0))];
  const verdict = (request, ...objects) => {
    const { accepted, code, message } = budget.validate(request, { objects });
    return [accepted, code, message];
  };
  const either = { selector: { matchExpressions: [{ key: 'app', operator: 'In', values: ['web', 'crowd'] }] } };
  const guarding = k.options({ protect: 'DELETE' });
  for (const request of [k.eviction(pods[0]), k.deletion(pods[0])]) {
    for (const isReady of [true, false]) {
      const own = [web, set, pods[0], k.withReady(pods[1], isReady), ...pods.slice(2)];
      for (const scope of [{ targetRef: k.refTo(web) }, k.byApp('web')]) {
        const limit = k.budget('guard', { ...scope, maxUnavailable: 1 });
        assert.equal(verdict(request, ...own, ...others, limit)[0], isReady);
        assert.deepEqual(verdict(request, ...own, ...others, limit), verdict(request, ...own, limit));
      }
    }
    const limit = k.budget('guard', { ...k.byApp('web'), maxUnavailable: 1 });
    const wide = (maxUnavailable) => k.budget('wide', { ...either, maxUnavailable });
    assert.equal(verdict(request, ...bare, ...others, limit, wide(2))[0], true);
    assert.match(verdict(request, ...bare, ...others, limit, wide(1))[2], /held by crowd-0/);
  }
  const native = (maxUnavailable) => k.disruptionBudget('all', { selector: {}, maxUnavailable }, guarding);
  assert.equal(verdict(k.deletion(pods[0]), ...bare, ...others, native(2))[0], true);
  assert.match(verdict(k.deletion(pods[0]), ...bare, ...others, native(1))[2], /held by crowd-0/);
});

test('among many other pods, a new pod is placed as it is without them', () => {
  const crowd = k.workload('StatefulSet', 'crowd', 400);
  const placed = (pod) => ({
    ...pod,
    metadata: { ...pod.metadata, annotations: { [k.PLACEMENT]: '{"name":"few","subset":"a"}' } },
  });
  for (const [maxReplicas, subset] of [
    [pods.length, 'b'],
    [pods.length + 1, 'a'],
  ]) {
    const few = k.spread('few', { targetRef: k.refTo(web), subsets: [{ name: 'a', maxReplicas }, { name: 'b' }] });
    const place = (...others) =>
      spread.validate(k.creation(k.newPod(set)), { objects: [web, set, few, ...pods.map(placed), ...others] })
        .mutated_object;
    assert.equal(k.subsetOf(place()), subset);
    assert.deepEqual(place(crowd, ...k.podsOf(crowd)), place());
  }
});

test('the pod and its node are read uncached, and no list has a selector', () => {
  const objects = [...bare, k.cordoned('node-0', k.NOW), k.budget('guard', { ...k.byApp('web'), maxUnavailable: 1 })];
  const { code, queries } = budget.validate(k.eviction(pods[0]), { objects });
  assert.equal(code, 429);
  assert.deepEqual(
    queries.filter(({ name }) => name).map(({ kind, disable_cache }) => [kind, disable_cache]),
    [
      ['Pod', true],
      ['Node', true],
    ],
  );
  assert.ok(
    queries.every((query) => !query.label_selector && !query.field_selector && (query.name || query.field_masks)),
  );
});

test('a missing object, a missing CRD, a kind that was not granted and an API failure are four cases', () => {
  const objects = [...bare, guard, zones];
  assert.equal(budget.validate(k.eviction(k.pod('gone', set)), { objects }).accepted, true);
  assert.equal(
    budget.validate(k.eviction(pods[0]), { objects: bare, served: (version) => !version.includes('kruise') }).accepted,
    true,
  );
  assert.equal(
    budget.validate(k.eviction(pods[0]), { objects, served: (version) => !version.includes('v1beta1') }).code,
    429,
    'an older version is served',
  );

  const rollout = k.workload('Rollout', 'web', 1);
  const custom = budget.validate(k.deletion(k.pod('web-0', rollout)), {
    objects: [rollout, k.budget('guard', { targetRef: k.refTo(rollout), maxUnavailable: 1 })],
  });
  assert.equal(custom.code, 403);
  assert.match(custom.message, /argoproj.io\/v1alpha1 Rollout.*contextAwareResources/);

  const outages = [
    ({ kind }) => kind === 'Pod' && 'ServiceError: client error (Connect)',
    ({ api_version, kind }) => `error finding resource ${api_version} / ${kind}: ServiceError: client error (Connect)`,
  ];
  for (const failure of outages) {
    const refused = budget.validate(k.deletion(pods[0]), { objects, failure });
    assert.deepEqual([refused.accepted, refused.code], [false, 429]);
    assert.match(refused.message, /client error \(Connect\)/);
    const created = spread.validate(k.creation(k.newPod(set)), { objects, failure });
    assert.deepEqual([created.accepted, created.mutated_object], [true, null]);
    assert.match(created.warnings[0], /did not place.*client error/);
  }
});

test('a list that RBAC forbids is never sent, since the host would not answer it', () => {
  const settings = { serviceAccount: { namespace: 'kubewarden', name: 'policy-server' } };
  const objects = [...bare, guard, zones];
  const lacking =
    (resource, verb) =>
    ({ user, resource_attributes: asked }) =>
      user === 'system:serviceaccount:kubewarden:policy-server' &&
      !(asked.resource === resource && asked.verb === verb);
  assert.match(budget.validate(k.deletion(pods[0]), { objects }, settings).message, /no slot left/);
  for (const verb of ['list', 'watch']) {
    const cluster = { objects, mayUse: lacking('pods', verb) };
    const [refused, created] = [
      budget.validate(k.deletion(pods[0]), cluster, settings),
      spread.validate(k.creation(k.newPod(set)), cluster, settings),
    ];
    assert.deepEqual([refused.code, created.accepted], [429, true]);
    for (const text of [refused.message, created.warnings[0]])
      assert.match(text, new RegExp(`pods is forbidden.*cannot ${verb}`));
    assert.ok(![...refused.queries, ...created.queries].some(({ kind, name }) => kind === 'Pod' && !name));
  }
  const withoutKruise = {
    objects: bare,
    served: (version) => !version.includes('kruise'),
    mayUse: lacking('podunavailablebudgets', 'list'),
  };
  assert.equal(budget.validate(k.deletion(pods[0]), withoutKruise, settings).accepted, true);
});

test('a pod whose place has no free name is refused with 429, and gets the place in the next period', () => {
  const one = k.spread('zones', { ...zones.spec, subsets: [{ name: 'a', maxReplicas: 1 }, { name: 'b' }] });
  const create = (now, ...others) =>
    spread.validate(k.creation(k.newPod(set)), { objects: [web, set, one, ...others], now });
  const first = create(k.NOW).mutated_object;
  first.metadata.deletionTimestamp = k.NOW;
  const { code, message } = create(k.NOW, first);
  assert.equal(code, 429);
  const [, later] = /waits for its place.* by (\S+);/.exec(message);
  assert.equal(k.subsetOf(create(later, first).mutated_object), 'a');
});

test('a new pod is kept until the names have changed, and is then placed by the lists of that time', () => {
  const one = k.spread('zones', { ...zones.spec, subsets: [{ name: 'a', maxReplicas: 1 }, { name: 'b' }] });
  const create = (millis, cluster) =>
    spread.validate(k.creation(k.newPod(set)), {
      objects: [web, set, one],
      now: k.iso(Date.parse(k.NOW) + millis),
      ...cluster,
    });
  const [early, late, next] = [create(12_400), create(12_500), create(15_000)];
  assert.deepEqual([early.slept, late.slept, next.slept], [0, 2500, 0]);
  assert.deepEqual(late.mutated_object, next.mutated_object);
  const objects = [web, set, one];
  const overtaken = create(12_500, { objects, afterSleep: () => objects.push(early.mutated_object) });
  assert.equal(k.subsetOf(overtaken.mutated_object), 'b');
});

test("a ReplicaSet's pod is kept while the lists catch up, and refused if they do not", () => {
  const userInfo = { username: 'system:serviceaccount:kube-system:replicaset-controller' };
  const objects = [...bare, zones];
  const create = (afterSleep) => spread.validate(k.creation(k.newPod(set), { userInfo }), { objects, afterSleep });
  const behind = create();
  assert.deepEqual([behind.code, behind.slept], [429, 500]);
  const caughtUp = create(() => objects.splice(objects.indexOf(pods[0]), 1));
  assert.deepEqual([k.subsetOf(caughtUp.mutated_object), caughtUp.slept], ['a', 100]);
});

test('inline budgets and spreads work with no CRD, and a placement sets the deletion cost', () => {
  const cluster = { objects: [web, set], served: (version) => !version.includes('kruise') };
  assert.equal(
    budget.validate(k.eviction(pods[0]), { ...cluster, objects: bare }, { budgets: inline(guard) }).code,
    429,
  );
  const { metadata } = spread.validate(k.creation(k.newPod(set)), cluster, { spreads: inline(zones) }).mutated_object;
  assert.match(metadata.name, /^web-a-[a-z0-9]{5}$/);
  assert.equal(metadata.annotations['controller.kubernetes.io/pod-deletion-cost'], '200');
});

test('an inline budget applies beside a stored one of the same name', () => {
  const roomy = k.budget('guard', { ...guard.spec, maxUnavailable: 2 });
  assert.equal(
    budget.validate(k.eviction(pods[0]), { objects: [...bare, roomy] }, { budgets: inline(guard) }).code,
    429,
  );
  assert.equal(
    budget.validate(k.eviction(pods[0]), { objects: [...bare, guard] }, { budgets: inline(roomy) }).code,
    429,
  );
});

test('bad settings are refused at load, with their path', () => {
  for (const [{ invoke }, settings, expected] of [
    [budget, { budget: [] }, /^budget: unknown field/],
    [budget, { exempt: { users: 'admin' } }, /^exempt.users: expected a list/],
    [budget, { readOnly: false }, /readOnly/],
    [
      budget,
      { budgets: inline(k.budget('a', { ...k.byApp('web'), maxUnavailable: '150%' })) },
      /budgets\[0\].spec.maxUnavailable/,
    ],
    [budget, { budgets: [{ metadata: { name: 'a' }, spec: guard.spec }] }, /namespace/],
    [budget, { budgets: [...inline(guard), ...inline(guard)] }, /budgets\[1\].*same name/],
    [
      spread,
      { spreads: inline(k.spread('a', { ...zones.spec, subsets: [{ name: 'a', maxReplicas: '50' }] })) },
      /subsets\[0\].maxReplicas/,
    ],
    [protection, { budgets: inline(guard) }, /does not read/],
  ]) {
    const { valid, message } = invoke('validate_settings', settings);
    assert.equal(valid, false);
    assert.match(message, expected);
  }
});
