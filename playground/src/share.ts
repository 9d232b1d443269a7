// The manifests that a share link holds.
import { redact } from 'podballast';
import { LARGEST_CONTENT, TOO_LARGE } from './link.js';
import { yamlLines } from './yaml.js';

const HEADING = '# Only the fields that the rules read. Values such as hidden-1 stand in for others.\n';

const toYaml = (object: unknown): string => `${yamlLines(object).join('\n')}\n`;

/** The objects of a context as YAML, cut down by the core. Nothing comes from the text that they were read from. */
export function sharedManifests(context: string, isSnapshot: boolean): string {
  const redacted = redact(context);
  const { now: takenAt, notFound } = redacted;
  // A snapshot says which owners do not exist, where other input could only lack them.
  const header = {
    apiVersion: 'podballast.dev/v1',
    kind: 'Snapshot',
    metadata: { name: 'cluster' },
    takenAt,
    notFound,
  };
  const objects = [isSnapshot && header, ...Object.values(redacted)]
    .flat()
    .filter((item) => typeof item === 'object' && item !== null && 'metadata' in item);
  if (JSON.stringify(objects).length > LARGEST_CONTENT) throw new Error(TOO_LARGE);
  // With no object at all, the text would not open.
  return HEADING + (objects.map(toYaml).join('---\n') || 'apiVersion: v1\nkind: List\nitems: []\n');
}
