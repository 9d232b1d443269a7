// Names, lists and counts as the page gives them.
import type { WorkloadView } from 'podballast';

const MOST_NAMED = 4;

export const podId = ({ namespace, name }: { namespace: string; name: string }): string => `${namespace}/${name}`;

export const workloadId = ({ namespace, reference }: Pick<WorkloadView, 'namespace' | 'reference'>): string =>
  `${namespace}/${reference.kind}/${reference.name}`;

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

export const some = (names: string[]): string =>
  names.slice(0, MOST_NAMED).join(', ') + (names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '');
