import type { ComponentChild, JSX } from 'preact';
import { useState } from 'preact/hooks';

interface Props<T> {
  as: 'ul' | 'ol' | 'div';
  class?: string;
  items: T[];
  first: number;
  noun: string;
  children(item: T, index: number): ComponentChild;
}

/** Shows the first of many items, so that a large cluster costs the page no more than a small one. */
export function Limited<T>({ as: List, items, first, noun, children, ...rest }: Props<T>): JSX.Element | null {
  const [shown, setShown] = useState(first);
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
