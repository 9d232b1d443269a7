import { readFileSync } from 'node:fs';
import { readManifests, simulate } from 'podballast';
import { root } from './module.js';
import { NOW } from './objects.js';

/** Returns a function that takes one action, and keeps the context for the next. */
export function simulation(context) {
  return (type, more) => {
    const result = simulate({ action: { type, namespace: 'shop', ...more }, context });
    context = result.context;
    return result;
  };
}

/** The same, from a file of `examples/` whose text may be edited first. */
export const example = (file, edit = (text) => text) =>
  simulation({ ...readManifests(edit(readFileSync(`${root}examples/${file}`, 'utf8'))).context, now: NOW });
