// What this browser keeps between visits. None of it is sent anywhere.

/** `text` is the user's own, and `example` the title of the one that is shown in its place. */
type Key = 'text' | 'example' | 'theme';

const nameOf = (key: Key): string => `podballast ${key}`;

export function kept(key: Key): string | undefined {
  try {
    return localStorage.getItem(nameOf(key)) ?? undefined;
  } catch {
    // A browser may deny a page its storage, and then nothing was kept.
    return undefined;
  }
}

/** An empty value is forgotten. False if the browser refuses. */
export function keep(key: Key, value: string | undefined): boolean {
  try {
    if (value) localStorage.setItem(nameOf(key), value);
    else localStorage.removeItem(nameOf(key));
    return true;
  } catch {
    return false;
  }
}
