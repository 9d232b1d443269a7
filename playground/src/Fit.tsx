import type { NodeVerdicts, SchedulingRule } from 'podballast';
import type { JSX } from 'preact';
import { counted, sentence, some } from './wording.js';

const MEANINGS: Record<SchedulingRule, string> = {
  NodeUnschedulable: 'cordoned',
  TaintToleration: 'a taint that the pod does not tolerate',
  NodeAffinity: 'not matched by its node selector or affinity',
  NodePorts: 'its host port is in use',
  NodeResourcesFit: 'too little room for its requests',
  VolumeBinding: 'out of reach of its volume, or its claim is not bound',
  VolumeZone: 'outside the zone of its volume',
  PodTopologySpread: 'would break its topology spread',
  InterPodAffinity: 'would break an affinity or anti-affinity between pods',
};

/** Why a pod is pending: the nodes under the rule that each fails. A text says why that is not known. */
export function Fit({ verdicts, nodes }: { verdicts: NodeVerdicts | string; nodes: number }): JSX.Element {
  if (typeof verdicts === 'string') return <p>{sentence(verdicts)}.</p>;
  const refused = Object.entries(verdicts.refused) as [string, SchedulingRule][];
  return (
    <ul class="why rules">
      {refused.length < nodes && (
        <li>It fits on {counted(nodes - refused.length, 'node')}. “Let pods turn ready” places it.</li>
      )}
      {[...Map.groupBy(refused, ([, rule]) => rule)].map(([rule, entries]) => (
        <li>
          <code>{rule}</code> {some(entries.map(([node]) => node))}: <span class="muted">{MEANINGS[rule]}</span>
        </li>
      ))}
      {verdicts.unknowns.map(({ message }) => (
        <li class="muted">Not certain: {message}</li>
      ))}
    </ul>
  );
}
