export type * from '../generated/contract.js';
export { InputError, ManifestError, NeedsError, type Location } from './errors.js';
export { readManifests, type ManifestFile, type Manifests } from './manifests.js';
export * from './operations.js';
export { redact } from './redact.js';
export { resolve, type Fetch } from './resolve.js';
