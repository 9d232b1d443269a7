import type { Overview } from 'podballast';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Filter } from './selection.js';
import { counted } from './wording.js';

/** Keys that come faster than this are searched for together, so that they do not queue up behind the picture. */
const TYPING_PAUSE = 80;

interface Props {
  overview: Overview;
  namespaces: string[];
  filter: Filter;
  onChange(filter: Filter): void;
}

export function Search({ overview: { pods, nodes }, namespaces, filter, onChange }: Props): JSX.Element {
  const [text, setText] = useState(filter.text);
  useEffect(() => setText(filter.text), [filter.text]);
  useEffect(() => {
    if (text === filter.text) return;
    const timer = setTimeout(() => onChange({ ...filter, text }), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [text, filter]);
  return (
    <div class="row search" role="search" aria-busy={text !== filter.text}>
      <input
        type="search"
        aria-label="Search"
        placeholder="Pod, workload, node or zone"
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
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
