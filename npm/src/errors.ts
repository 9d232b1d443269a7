import type { Need } from '../generated/contract.js';

export interface Location {
  file: string;
  line: number;
}

/** The input is wrong. */
export class InputError extends Error {
  override readonly name = 'InputError';
  /** What is wrong, without the path. */
  readonly reason: string;
  /** Where, such as `context.pods[3].metadata.name`. */
  readonly path: string | undefined;

  constructor(reason: string, path?: string) {
    super(path ? `${path}: ${reason}` : reason);
    this.reason = reason;
    this.path = path;
  }
}

/** The context lacks something that the answer depends on. */
export class NeedsError extends Error {
  override readonly name = 'NeedsError';
  readonly needs: Need[];

  constructor(needs: Need[]) {
    const names = needs.slice(0, 5).map(({ slot, namespace, kind, name }) => {
      return name ? `${kind} ${namespace ? `${namespace}/` : ''}${name}` : slot;
    });
    super(`the context lacks ${names.join(', ')}${needs.length > 5 ? ` and ${needs.length - 5} more` : ''}`);
    this.needs = needs;
  }
}

/** A file cannot be read as Kubernetes objects. */
export class ManifestError extends Error {
  override readonly name = 'ManifestError';
  /** What is wrong, without the place. */
  readonly reason: string;
  readonly location: Location;

  constructor(reason: string, location: Location) {
    super(`${location.file}:${location.line}: ${reason}`);
    this.reason = reason;
    this.location = location;
  }
}
