import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { Manifests as Reader } from '../generated/bindings.js';
import type { Context, Finding } from '../generated/contract.js';
import { ManifestError, type InputError, type Location } from './errors.js';

export interface ManifestFile {
  name: string;
  /** YAML or JSON. Bytes may be UTF-8, or UTF-16 with a byte-order mark. */
  content: string | Uint8Array;
}

export interface Manifests {
  /** Every list is present, since the files are taken to be all there is. Only a snapshot sets `now`. */
  readonly context: Context;
  /** The same as JSON, which saves parsing a large dump only to write it again. */
  readonly contextJson: string;
  readonly warnings: ManifestError[];
  /** Where a finding's field was written. */
  locate(finding: Pick<Finding, 'object' | 'field'>): Location | null;
  /** An error about this context, in terms of the file that it came from. */
  explain(error: InputError): ManifestError | null;
  /** Releases the files' memory now, and not at some later garbage collection. The two methods end with it. */
  free(): void;
}

interface Located {
  location: Location;
  message: string;
}

const toError = ({ message, location }: Located): ManifestError => new ManifestError(message, location);

/**
 * Sorts files into a context. `namespace` is for manifests that name none. `forLint` reads them as `podballast lint`
 * does: it fills in variables, and leaves a misspelt kind for `lint` to report. Throws `ManifestError`.
 */
export function readManifests(
  files: ManifestFile[] | string | Uint8Array,
  options: { namespace?: string; forLint?: boolean } = {},
): Manifests {
  const named = Array.isArray(files) ? files : [{ name: 'input', content: files }];
  const reader = new Reader();
  let contextJson: string;
  try {
    let objects = 0;
    for (const { name, content } of named) {
      objects += reader.add(
        name,
        new TextEncoder().encode(typeof content === 'string' ? content : legacyHookDecode(content)),
        options.namespace,
        options.forLint ?? false,
      );
    }
    if (objects === 0)
      throw new ManifestError('there are no Kubernetes objects here', { file: named[0]?.name ?? 'input', line: 1 });
    contextJson = reader.context();
  } catch (thrown) {
    reader.free();
    throw thrown instanceof Error ? thrown : toError(thrown as Located);
  }
  let context: Context | undefined;
  return {
    contextJson,
    get context() {
      return (context ??= JSON.parse(contextJson) as Context);
    },
    warnings: (reader.warnings() as Located[]).map(toError),
    locate: ({ object, field }) =>
      reader.locate(object.apiVersion, object.kind, object.namespace, object.name, field) as Location | null,
    explain(error) {
      const located = reader.explain(error.path ?? '', error.reason) as Located | null;
      return located && toError(located);
    },
    free: () => reader.free(),
  };
}
