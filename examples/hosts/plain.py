"""Hosts the plain module from Python: pip install wasmtime

usage: python plain.py MODULE.wasm OPERATION < INPUT.json
"""

import sys

from wasmtime import Instance, Module, Store


def call(module_path: str, operation: str, payload: bytes) -> str:
    store = Store()
    exports = Instance(store, Module.from_file(store.engine, module_path), []).exports(store)
    memory = exports["memory"]

    def put(data: bytes) -> tuple[int, int]:
        pointer = exports["alloc"](store, len(data))
        memory.write(store, data, pointer & 0xFFFFFFFF)
        return pointer, len(data)

    name, body = put(operation.encode()), put(payload)
    packed = exports["call"](store, *name, *body)
    pointer, length = (packed >> 32) & 0xFFFFFFFF, packed & 0xFFFFFFFF
    answer = memory.read(store, pointer, pointer + length).decode()
    for buffer in (name, body, (pointer, length)):
        exports["dealloc"](store, *buffer)
    return answer


if __name__ == "__main__":
    print(call(sys.argv[1], sys.argv[2], sys.stdin.buffer.read()))
