import type { BudgetGauge, Overview, SubsetGauge } from 'podballast';
import type { JSX } from 'preact';
import { Limited } from './Limited.js';
import type { Shown } from './selection.js';
import { counted } from './wording.js';

interface Gauge {
  kind: string;
  name: string;
  headline: string;
  isSpent: boolean;
  detail: string;
  value: number;
  /** Where the line is drawn: the minimum, or the cap. */
  mark?: number;
  scale: number;
}

function ofBudget({ kind, namespace, name, group, total, available, desired, allowed, reserved }: BudgetGauge): Gauge {
  const isEmpty = total === 0 && available === 0;
  return {
    kind,
    name: `${namespace}/${name}${group === null ? '' : ` for ${group}`}`,
    headline: isEmpty ? 'no pods' : allowed === 0 ? 'no slot' : counted(allowed, 'slot'),
    isSpent: allowed === 0,
    detail: `${available} available, ${desired} of ${total} needed${reserved > 0 ? `, ${reserved} reserved` : ''}`,
    value: available,
    mark: isEmpty ? undefined : desired,
    scale: Math.max(total, available, desired, 1),
  };
}

function ofSubset(subset: SubsetGauge, all: SubsetGauge[]): Gauge {
  const { namespace, spread, name, replicas, cap, minimum, share, unschedulable } = subset;
  const limit = cap !== null ? `cap ${cap}` : share !== null ? `share ${share}%` : 'no cap';
  const together = all
    .filter((other) => other.spread === spread && other.namespace === namespace)
    .reduce((sum, other) => sum + other.replicas, 0);
  return {
    kind: `Subset of ${namespace}/${spread}`,
    name,
    headline: unschedulable ? 'unschedulable' : limit,
    isSpent: unschedulable,
    detail: `${counted(replicas, 'pod')}${minimum > 0 ? `, at least ${minimum}` : ''}`,
    value: replicas,
    mark: cap ?? undefined,
    scale: Math.max(cap ?? together, replicas, 1),
  };
}

export function Gauges({ overview, shown }: { overview: Overview; shown: Shown }): JSX.Element {
  const gauges = [...shown.budgets.map(ofBudget), ...shown.subsets.map((subset) => ofSubset(subset, overview.subsets))];
  return (
    <Limited as="ul" class="gauges" items={gauges} first={6} noun="gauges">
      {({ kind, name, headline, isSpent, detail, value, mark, scale }) => (
        <li key={`${kind} ${name}`} class={`gauge ${isSpent ? 'spent' : ''}`}>
          <span class="muted kind">{kind}</span>
          <span class="line">
            <strong class="name">{name}</strong> <strong class="headline">{headline}</strong>
          </span>
          <span class="bar" aria-hidden="true">
            <span class="fill" style={{ width: `${(100 * value) / scale}%` }} />
            {mark !== undefined && <span class="mark" style={{ left: `${(100 * mark) / scale}%` }} />}
          </span>
          <span class="muted">{detail}</span>
        </li>
      )}
    </Limited>
  );
}
