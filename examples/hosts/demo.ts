// Two evictions from a real cluster, one right after the other, against a budget with one slot.
import { readFileSync } from 'node:fs';
import { load } from './plain.js';

interface KubeObject {
  kind: string;
  metadata: { name: string; creationTimestamp: string };
  status?: object;
}

interface Decision {
  allowed: boolean;
  code?: number;
  reason: string;
  message: string;
  effects: { target: { kind: string; name: string }; status: object }[];
  explanation: { step: string; message: string; pods?: { name: string; why: string }[] }[];
}

const here = (path: string): URL => new URL(path, import.meta.url);
const call = load(here('../../dist/podballast.wasm'));
const { items } = JSON.parse(readFileSync(here('../real/cluster.json'), 'utf8')) as { items: KubeObject[] };
const { request } = JSON.parse(readFileSync(here('../real/reviews/evict.json'), 'utf8')) as {
  request: { name: string };
};

const ofKind = (...kinds: string[]): KubeObject[] => items.filter(({ kind }) => kinds.includes(kind));
const context = {
  now: ofKind('Pod')[0]?.metadata.creationTimestamp,
  pods: ofKind('Pod'),
  owners: ofKind('Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'CloneSet'),
  budgets: ofKind('PodUnavailableBudget', 'PodDisruptionBudget'),
  spreads: ofKind('WorkloadSpread'),
};

function evict(name: string): void {
  const answer = JSON.parse(call('admit', JSON.stringify({ request: { ...request, name }, context }))) as {
    ok?: Decision;
  };
  if (!answer.ok) throw new Error(`no decision: ${JSON.stringify(answer)}`);
  const { allowed, code, reason, message, effects, explanation } = answer.ok;
  console.log(`\nevict ${name}\n  ${allowed ? 'ALLOWED' : `REFUSED ${code}`} (${reason}): ${message}`);
  for (const { step, message, pods = [] } of explanation.filter(({ step }) => step !== 'verdict')) {
    console.log(`    ${step}: ${message}`);
    for (const pod of pods) console.log(`      ${pod.name} is ${pod.why}`);
  }
  // A host commits the effects before it answers, which is how the next request sees this one.
  for (const { target, status } of effects) {
    for (const object of ofKind(target.kind)) if (object.metadata.name === target.name) object.status = status;
    console.log(`    effect: the status of ${target.kind} ${target.name} is written`);
  }
}

const sibling = context.pods.find(({ metadata: { name } }) => name.startsWith('web-') && name !== request.name);
if (!sibling) throw new Error('the snapshot has no second web pod');
evict(sibling.metadata.name);
evict(request.name);
