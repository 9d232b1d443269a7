// The entry for Node.js.
import { readFileSync } from 'node:fs';
import { start } from './wasm.js';

export * from './api.js';

start.now(readFileSync(new URL('./podballast.wasm', import.meta.url)));
