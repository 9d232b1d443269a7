import init, { initSync, Input } from '../generated/bindings.js';

const encoder = new TextEncoder();
let memory: WebAssembly.Memory;

export const start = {
  now(module: BufferSource): void {
    memory = initSync({ module }).memory;
  },
  async inBackground(module: BufferSource): Promise<void> {
    memory = (await init({ module_or_path: module })).memory;
  },
};

/** The answer's JSON, or nothing if the input is too large. */
export function callWasm(operation: string, input: string | Uint8Array): string | undefined {
  const buffer = Input.with_room(input.length);
  if (!buffer) return undefined;
  const address = buffer.address() >>> 0;
  const room = new Uint8Array(memory.buffer, address, input.length);
  if (typeof input !== 'string') {
    room.set(input);
    return buffer.call(operation, input.length);
  }
  // Nearly all input is ASCII, which takes one byte a character.
  if (encoder.encodeInto(input, room).read === input.length) return buffer.call(operation, input.length);
  buffer.free();
  return callWasm(operation, encoder.encode(input));
}
