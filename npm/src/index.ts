// The entry for browsers and bundlers.
import { start } from './wasm.js';

export * from './api.js';

const response = await fetch(new URL('./podballast.wasm', import.meta.url));
if (!response.ok) throw new Error(`podballast could not load ${response.url}: ${response.status}`);
await start.inBackground(await response.arrayBuffer());
