// The policies in the real policy-server, beside a policy that makes the same list of pods and does nothing else.
import { readFileSync, writeFileSync } from 'node:fs';
import binaryen from 'binaryen';
import { creation, eviction, reviewer } from '../tests/cluster/harness/review.mjs';
import { controlPlane, harness, manifest, until } from '../tests/support/control-plane.js';
import * as k from '../tests/support/objects.js';
import { policyServer } from '../tests/support/policy-server.js';
import { policy } from '../tests/support/wapc.js';
import { median, type Json } from './objects.js';

const NAMESPACE = 'bench';
const web: Json = k.workload('Deployment', 'web', 0);
const budget: Json = k.budget('web', { targetRef: k.refTo(web), maxUnavailable: 1 });
const spread: Json = k.spread('web', {
  targetRef: k.refTo(web),
  subsets: [{ name: 'a', maxReplicas: 9000 }, { name: 'b' }],
});

/** A module that makes the policy's own query for pods, takes the answer, and accepts. */
function listAlone(name: string, request: Json): Uint8Array {
  const { validate, metadata } = policy(name);
  const { queries } = validate(request, { objects: [web, k.pod('web-0', web), budget, spread] });
  const query = { ...queries.find(({ kind, name }: Json) => kind === 'Pod' && !name), namespace: NAMESPACE };
  const texts = [
    'kubewarden',
    'kubernetes',
    'list_resources_by_namespace',
    JSON.stringify(query),
    '{"accepted":true,"valid":true}',
  ];
  const slices = texts.map((text, index) => `(i32.const ${index * 2048}) (i32.const ${text.length})`);
  const module = binaryen.parseText(`(module
    (import "wapc" "__host_call" (func $call (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
    (import "wapc" "__host_response_len" (func $length (result i32)))
    (import "wapc" "__host_response" (func $take (param i32)))
    (import "wapc" "__guest_response" (func $reply (param i32 i32)))
    (memory (export "memory") 1)
    ${texts.map((text, index) => `(data (i32.const ${index * 2048}) ${JSON.stringify(text)})`).join(' ')}
    (func (export "__guest_call") (param $operation i32) (param i32) (result i32)
      (if (i32.eq (local.get $operation) (i32.const ${'validate'.length})) (then
        (if (i32.eqz (call $call ${slices.slice(0, 4).join(' ')})) (then (unreachable)))
        (drop (memory.grow (i32.add (i32.shr_u (call $length) (i32.const 16)) (i32.const 1))))
        (call $take (i32.const 65536))))
      (call $reply ${slices[4]})
      (i32.const 1)))`);
  module.addCustomSection('io.kubewarden.metadata', Buffer.from(JSON.stringify({ ...metadata, mutating: false })));
  return module.emitBinary();
}

export async function benchKubewarden(): Promise<void> {
  if (!process.env.POLICY_SERVER) return console.log('Set POLICY_SERVER to the path of that binary to run this one.');
  const cluster = await controlPlane();
  const file = (name: string, request: Json): string => {
    writeFileSync(`${cluster.folder}/${name}.wasm`, listAlone(name, request));
    return `${cluster.folder}/${name}.wasm`;
  };
  const alone = {
    'budget-list': file('budget', k.eviction(k.pod('web-0', web))),
    'spread-list': file('spread', k.creation(k.newPod(web))),
  };
  await cluster.installKruiseDefinitions();
  const server = await policyServer(cluster, alone);
  try {
    // The requests go straight to the server, and the pods are made without it, already placed.
    await cluster.kubectl(['delete', 'mutatingwebhookconfigurations,validatingwebhookconfigurations', '--all']);
    await cluster.namespace(NAMESPACE);
    web.spec.template = JSON.parse(readFileSync(`${harness}/workload.json`, 'utf8'));
    web.spec.template.metadata.annotations[k.PLACEMENT] = '{"name":"web","subset":"a"}';
    await cluster.apply(...[web, budget, spread].map((object) => manifest(NAMESPACE, object)));
    const apps = `/apis/apps/v1/namespaces/${NAMESPACE}`;
    console.log(
      '| Policy | Pods | The list alone, ms | A decision, ms | Ratio | Slowest, the first included, ms |\n|---|--:|--:|--:|--:|--:|',
    );
    for (const replicas of [1000, 5000]) {
      await cluster.must('PATCH', `${apps}/deployments/web`, { spec: { replicas } });
      await until(
        'the pods',
        async () => (await cluster.must('GET', `${apps}/deployments/web`)).status.readyReplicas === replicas,
        1800,
      );
      const [pod] = (await cluster.must('GET', `/api/v1/namespaces/${NAMESPACE}/pods?limit=1`)).items;
      const [replicaSet] = (await cluster.must('GET', `${apps}/replicasets`)).items;
      delete replicaSet.spec.template.metadata.annotations;
      for (const [name, request] of Object.entries({ budget: eviction(pod), spread: creation(replicaSet) })) {
        const routes = [name, `${name}-list`].map((id) => ({
          review: reviewer(server.url(id), `${cluster.folder}/ca.crt`),
          times: [] as number[],
        }));
        for (let round = 0; round < 61; round++) {
          for (const { review, times } of routes) {
            const start = performance.now();
            const response = await review(request);
            times.push(performance.now() - start);
            if (!response.allowed || response.warnings) throw new Error(JSON.stringify(response));
          }
        }
        const [decision = NaN, list = NaN] = routes.map(({ times }) => median(times));
        const slowest = Math.max(...(routes[0]?.times ?? []));
        console.log(
          `| ${[name, replicas, list.toFixed(1), decision.toFixed(1), (decision / list).toFixed(2), slowest.toFixed(0)].join(' | ')} |`,
        );
      }
    }
  } finally {
    await server.stop();
    await cluster.stop();
  }
}
