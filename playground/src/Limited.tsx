import type { ComponentChild, JSX } from 'preact';
import { useState } from 'preact/hooks';

interface Props<T> {
  as: 'ul' | 'ol' | 'div';
  class?: string;
  items: T[];
  first: number;
  /** However few were asked for, this many are shown. */
  least?: number;
  noun: string;
  children(item: T, index: number): ComponentChild;
}

/** Shows the first of many items, so that a large cluster costs the page no more than a small one. */
export function Limited<T>({
  as: List,
  items,
  first,
  least = 0,
  noun,
  children,
  ...rest
}: Props<T>): JSX.Element | null {
  const [asked, setShown] = useState(first);
  const shown = Math.max(asked, least);
  if (items.length === 0) return null;
  return (
    <>
      <List class={rest.class}>{items.slice(0, shown).map(children)}</List>
      {items.length > shown && (
        <button class="link more" onClick={() => setShown(shown + first)}>
          Show more {noun} ({items.length - shown} left)
        </button>
      )}
    </>
  );
}
