// The floor of a Kubewarden decision.
import binaryen from 'binaryen';
import { policy } from '../tests/support/wapc.js';
import type { Json } from './objects.js';

/** A module that makes the policy's own query for pods, takes the answer, and accepts. With no namespace, it only accepts. */
export function listAlone(name: string, request: Json, objects: Json[], namespace?: string): Uint8Array {
  const { validate, metadata } = policy(name);
  const { queries } = validate(request, { objects });
  const query = { ...queries.find(({ kind, name }: Json) => kind === 'Pod' && !name), namespace };
  const texts = [
    'kubewarden',
    'kubernetes',
    'list_resources_by_namespace',
    JSON.stringify(query),
    '{"accepted":true,"valid":true}',
  ];
  const slices = texts.map((text, index) => `(i32.const ${index * 2048}) (i32.const ${text.length})`);
  const module = binaryen.parseText(`(module
    (import "wapc" "__host_call" (func $call (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
    (import "wapc" "__host_response_len" (func $length (result i32)))
    (import "wapc" "__host_response" (func $take (param i32)))
    (import "wapc" "__guest_response" (func $reply (param i32 i32)))
    (memory (export "memory") 1)
    ${texts.map((text, index) => `(data (i32.const ${index * 2048}) ${JSON.stringify(text)})`).join(' ')}
    (func (export "__guest_call") (param $operation i32) (param i32) (result i32)
      (if (i32.eq (local.get $operation) (i32.const ${namespace ? 'validate'.length : -1})) (then
        (if (i32.eqz (call $call ${slices.slice(0, 4).join(' ')})) (then (unreachable)))
        (drop (memory.grow (i32.add (i32.shr_u (call $length) (i32.const 16)) (i32.const 1))))
        (call $take (i32.const 65536))))
      (call $reply ${slices[4]})
      (i32.const 1)))`);
  module.addCustomSection('io.kubewarden.metadata', Buffer.from(JSON.stringify({ ...metadata, mutating: false })));
  return module.emitBinary();
}
