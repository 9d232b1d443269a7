import type { Overview } from 'podballast';
import type { JSX } from 'preact';
import type { Filter } from './selection.js';
import { counted } from './wording.js';

interface Props {
  overview: Overview;
  namespaces: string[];
  filter: Filter;
  onChange(filter: Filter): void;
}

export function Search({ overview: { pods, nodes }, namespaces, filter, onChange }: Props): JSX.Element {
  return (
    <div class="row search" role="search">
      <input
        type="search"
        aria-label="Search"
        placeholder="Pod, workload, node or zone"
        value={filter.text}
        onInput={({ currentTarget }) => onChange({ ...filter, text: currentTarget.value })}
      />
      <select
        aria-label="Namespace"
        value={filter.namespace}
        onChange={({ currentTarget }) => onChange({ ...filter, namespace: currentTarget.value })}
      >
        <option value="">All namespaces</option>
        {namespaces.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <span class="muted">
        {counted(pods.length, 'pod')} on {counted(nodes.length, 'node')}
      </span>
    </div>
  );
}
