// Hosts the plain module. This is all that any language has to do.
import { readFileSync } from 'node:fs';

interface Exports {
  memory: WebAssembly.Memory;
  alloc(length: number): number;
  dealloc(pointer: number, length: number): void;
  call(operation: number, operationLength: number, input: number, inputLength: number): bigint;
}

export type Call = (operation: string, input: string | Uint8Array) => string;

export function load(file: string | URL): Call & { memory: WebAssembly.Memory } {
  const wasm = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(file))).exports as unknown as Exports;
  const put = (text: string | Uint8Array): [number, number] => {
    const bytes = typeof text === 'string' ? Buffer.from(text) : text;
    const pointer = wasm.alloc(bytes.length) >>> 0;
    if (pointer === 0) throw new RangeError("the input does not fit in the module's memory");
    new Uint8Array(wasm.memory.buffer, pointer, bytes.length).set(bytes);
    return [pointer, bytes.length];
  };
  const call: Call = (operation, input) => {
    const [name, body] = [put(operation), put(input)];
    const packed = BigInt.asUintN(64, wasm.call(...name, ...body));
    const answer: [number, number] = [Number(packed >> 32n), Number(packed & 0xffffffffn)];
    const text = Buffer.from(wasm.memory.buffer, ...answer).toString();
    for (const buffer of [name, body, answer]) wasm.dealloc(...buffer);
    return text;
  };
  return Object.assign(call, { memory: wasm.memory });
}
