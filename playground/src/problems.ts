// What the core finds wrong, in words for someone who has seen only their manifests.
import { InputError, ManifestError, NeedsError, type Finding, type Manifests } from 'podballast';

/** An error in the input, or a lint finding. */
export interface Problem {
  severity: Finding['severity'];
  message: string;
  file?: string;
  line?: number;
  code?: string;
  fix?: string;
  manifest?: string;
}

/** A path into the call's JSON means nothing to the user, so it is left out. */
export function plainly(error: unknown): string {
  if (error instanceof NeedsError)
    return `${error.message.replace('the context lacks', 'the manifests lack')}; add that`;
  return error instanceof InputError || error instanceof ManifestError ? error.reason : (error as Error).message;
}

/** With its line, where that is known. */
export function problemOf(severity: Problem['severity'], error: unknown, manifests?: Manifests): Problem {
  const located = (error instanceof InputError && manifests?.explain(error)) || error;
  return { severity, message: plainly(located), ...(located instanceof ManifestError && located.location) };
}
