// A waPC host that answers as Kubewarden's does: a fresh instance per call, real field masks, and failures as text.
import { readFileSync } from 'node:fs';
import { root } from './module.js';

/** Kubewarden keeps what the mask names, through lists. It never masks metadata. */
function masked(value, paths) {
  if (Array.isArray(value)) return value.map((item) => masked(item, paths));
  if (value === null || typeof value !== 'object' || paths.some((path) => path.length === 0)) return value;
  const below = (key) => paths.filter(([first]) => first === key).map((path) => path.slice(1));
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key]) => below(key).length > 0)
      .map(([key, item]) => [key, masked(item, below(key))]),
  );
}

const groupOf = (apiVersion) => apiVersion.split('/').at(-2) ?? '';

export function policy(name) {
  const bytes = readFileSync(`${root}dist/policies/${name}.wasm`);
  const module = new WebAssembly.Module(bytes);
  const metadata = JSON.parse(Buffer.from(WebAssembly.Module.customSections(module, 'io.kubewarden.metadata')[0]));

  function kubernetes(
    operation,
    query,
    { objects = [], granted = [], served = () => true, failure, mayUse = () => true },
  ) {
    const { api_version: apiVersion, kind, namespace, name } = query;
    if (!metadata.hostCapabilities.includes(`kubernetes/${operation}`)) throw new Error(`${operation} is not declared`);
    if (operation === 'can_i') return { allowed: mayUse(query.subject_access_review) };
    if (
      ![...metadata.contextAwareResources, ...granted].some(
        (allowed) => allowed.apiVersion === apiVersion && allowed.kind === kind,
      )
    ) {
      throw new Error(
        `Policy has not been granted access to Kubernetes ${apiVersion}/${kind} resources. The violation has been reported.`,
      );
    }
    if (failure?.(query)) throw new Error(failure(query));
    if (!served(apiVersion, kind))
      throw new Error(`error finding resource ${apiVersion} / ${kind}: ApiError: 404 page not found`);
    const found = objects.filter(
      (one) =>
        one.kind === kind &&
        groupOf(one.apiVersion) === groupOf(apiVersion) &&
        (!namespace || one.metadata.namespace === namespace),
    );
    if (name) {
      const object = found.find((one) => one.metadata.name === name);
      if (!object)
        throw new Error(`Cannot find ${apiVersion}/${kind} named '${name}' inside of namespace 'Some("${namespace}")'`);
      return object;
    }
    // The items of a built-in kind carry no kind of their own.
    const paths = query.field_masks.map((mask) => mask.split('.'));
    const items = found.map((one) => ({
      ...masked(one, paths),
      metadata: one.metadata,
      ...(!groupOf(apiVersion).includes('.') && { apiVersion: undefined, kind: undefined }),
    }));
    return { apiVersion, kind: `${kind}List`, metadata: {}, items };
  }

  function invoke(operation, payload, cluster = {}) {
    const [operationBytes, payloadBytes] = [Buffer.from(operation), Buffer.from(JSON.stringify(payload))];
    const read = (pointer, length) => Buffer.from(exports.memory.buffer, pointer, length).toString();
    const write = (pointer, data) => new Uint8Array(exports.memory.buffer).set(data, pointer);
    const queries = [];
    let [reply, hostReply] = [];
    const wapc = {
      __guest_request: (operationPointer, pointer) => [
        write(operationPointer, operationBytes),
        write(pointer, payloadBytes),
      ],
      __guest_response: (pointer, length) => (reply = JSON.parse(read(pointer, length))),
      __guest_error: (pointer, length) => (reply = new Error(read(pointer, length))),
      __host_call(
        _binding,
        _bindingLength,
        _namespace,
        _namespaceLength,
        operationPointer,
        operationLength,
        pointer,
        length,
      ) {
        queries.push(JSON.parse(read(pointer, length)));
        try {
          hostReply = Buffer.from(
            JSON.stringify(kubernetes(read(operationPointer, operationLength), queries.at(-1), cluster)),
          );
          return 1;
        } catch (error) {
          hostReply = Buffer.from(error.message);
          return 0;
        }
      },
      __host_response: (pointer) => write(pointer, hostReply),
      __host_response_len: () => hostReply.length,
      __host_error: (pointer) => write(pointer, hostReply),
      __host_error_len: () => hostReply.length,
      __console_log: () => {},
    };
    let slept = 0;
    const view = () => new DataView(exports.memory.buffer);
    const wasi_snapshot_preview1 = {
      clock_time_get(_clock, _precision, pointer) {
        const millis = Date.parse(cluster.now ?? '2026-06-01T12:00:00Z') + slept;
        view().setBigUint64(pointer, BigInt(millis) * 1_000_000n, true);
        return 0;
      },
      poll_oneoff(subscription) {
        const TIMEOUT = 24;
        slept += Number(view().getBigUint64(subscription + TIMEOUT, true) / 1_000_000n);
        cluster.afterSleep?.();
        return 0;
      },
    };
    const { exports } = new WebAssembly.Instance(module, { wapc, wasi_snapshot_preview1 });
    exports.wapc_init();
    if (!exports.__guest_call(operationBytes.length, payloadBytes.length)) throw reply;
    return { reply, queries, slept };
  }

  return {
    size: bytes.length,
    metadata,
    invoke: (operation, payload) => invoke(operation, payload).reply,
    validate(request, cluster, settings = {}) {
      const { reply, ...record } = invoke('validate', { request, settings }, cluster);
      return { ...reply, ...record };
    },
  };
}
