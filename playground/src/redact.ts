// What a share link leaves out.
import { parseAllDocuments, stringify } from 'yaml';

type Fields = Record<string, unknown>;

const isObject = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const without = (object: Fields, ...keys: string[]): Fields =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
const isSecret = (value: unknown): boolean => isObject(value) && /^Secret(List)?$/.test(String(value.kind));
/** Annotations such as kubectl's last-applied configuration repeat a whole object as a string. */
const repeatsObject = (value: unknown): boolean =>
  typeof value === 'string' && /["\n](env|data|stringData)"?\s*:/.test(value);

function clean(value: unknown, key = ''): unknown {
  if (Array.isArray(value)) {
    // A reference to a Secret, as in a ServiceAccount, holds only its name and has no metadata.
    const kept = value.filter((item) => !(isSecret(item) && (key === 'items' || 'metadata' in (item as Fields))));
    return kept.map((item) => clean(key === 'env' && isObject(item) ? without(item, 'value') : item));
  }
  if (!isObject(value)) return value;
  if (key === 'env') return {};
  if (value.kind === 'ConfigMapList') return { ...value, items: [] };
  // ConfigMaps are where `envFrom` takes its values.
  const entries = Object.entries(value.kind === 'ConfigMap' ? without(value, 'data', 'binaryData') : value);
  return Object.fromEntries(
    entries.filter(([, item]) => !repeatsObject(item)).map(([name, item]) => [name, clean(item, name)]),
  );
}

/** The text itself if it holds nothing to leave out; otherwise the rest of its objects, without comments. */
export function withoutSecrets(text: string): { text: string; isChanged: boolean } {
  const documents = parseAllDocuments(text, {
    version: '1.1',
    uniqueKeys: false,
    customTags: (tags) => tags.filter((tag) => typeof tag === 'string' || !tag.tag.endsWith('timestamp')),
  });
  if (documents.some(({ errors }) => errors.length > 0))
    throw new Error('Correct the errors in the manifests first, so that Secrets can be left out of the link.');
  const values = documents.flatMap((document): unknown => document.toJS({ maxAliasCount: -1 }) ?? []);
  const cleaned = values
    .filter((value) => isObject(value) && value.kind && !isSecret(value))
    .map((value) => clean(value));
  if (JSON.stringify(cleaned) === JSON.stringify(values)) return { text, isChanged: false };
  return {
    text: cleaned.map((value) => stringify(value, { version: '1.1', aliasDuplicateObjects: false })).join('---\n'),
    isChanged: true,
  };
}
