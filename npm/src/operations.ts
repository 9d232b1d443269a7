import type { InputError as Fault, Need, Operations } from '../generated/contract.js';
import { InputError, NeedsError } from './errors.js';
import { callWasm } from './wasm.js';

export type Operation = keyof Operations;
/** An object, or its JSON as text or UTF-8. */
export type Input<O extends Operation> = Operations[O]['input'] | string | Uint8Array;
export type Result<O extends Operation> = Operations[O]['ok'];
export type Answer<O extends Operation> = { ok: Result<O> } | { needs: Need[] } | { error: Fault };

/** The contract's answer as JSON text. */
export function callJson<O extends Operation>(operation: O, input: Input<O>): string {
  const json = typeof input === 'string' || input instanceof Uint8Array ? input : (JSON.stringify(input) ?? '');
  return (
    callWasm(String(operation), json) ??
    '{"error":{"message":"the input is past the limit of 1 GiB, or does not fit in memory"}}'
  );
}

/** The contract's answer: exactly one of `ok`, `needs` and `error`. */
export function call<O extends Operation>(operation: O, input: Input<O>): Answer<O> {
  return JSON.parse(callJson(operation, input)) as Answer<O>;
}

function throwing<O extends Operation>(operation: O): (input: Input<O>) => Result<O> {
  return (input) => {
    const answer = call(operation, input);
    if ('ok' in answer) return answer.ok;
    throw 'needs' in answer ? new NeedsError(answer.needs) : new InputError(answer.error.message, answer.error.path);
  };
}

/** Decides an admission request. A denial is a result; this and the others throw `InputError` or `NeedsError`. */
export const admit = throwing('admit');
/** Every budget's and spread's status, and the writes that make it so. */
export const reconcile = throwing('reconcile');
/** The top owner of a pod or workload, with its replicas and pods. */
export const scale = throwing('scale');
/** The order in which pods are deleted or updated. */
export const order = throwing('order');
/** A CloneSet's next step, or with `play` all of them. */
export const rollout = throwing('rollout');
/** The nodes that kube-scheduler would accept for a pod. */
export const fit = throwing('fit');
/** Whether a drain will finish. */
export const drain = throwing('drain');
/** What is not as protected as it looks. */
export const lint = throwing('lint');
/** One action on a model cluster. */
export const simulate = throwing('simulate');
