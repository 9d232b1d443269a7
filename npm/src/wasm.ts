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
  // Nearly all input is ASCII, which takes one byte a character.
  const size = typeof input === 'string' ? input.length + (input.length >> 4) : input.length;
  const buffer = Input.with_room(size);
  if (!buffer) return undefined;
  const address = buffer.address() >>> 0;
  const room = new Uint8Array(memory.buffer, address, size);
  if (typeof input !== 'string') {
    room.set(input);
    return buffer.call(operation, input.length);
  }
  const { read, written } = encoder.encodeInto(input, room);
  if (read === input.length) return buffer.call(operation, written);
  buffer.free();
  return callWasm(operation, encoder.encode(input));
}
