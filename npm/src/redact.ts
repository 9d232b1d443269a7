import { redactContext } from '../generated/bindings.js';
import type { Context, InputError as Fault, Settings } from '../generated/contract.js';
import { InputError } from './errors.js';

/** The context with only the fields that the rules read, as a share link holds them. Throws `InputError`. */
export function redact(context: Context | string, settings: Settings = {}): Context {
  const json = typeof context === 'string' ? context : JSON.stringify(context);
  const answer = JSON.parse(redactContext(json, JSON.stringify(settings))) as { ok: Context } | { error: Fault };
  if ('error' in answer) throw new InputError(answer.error.message, answer.error.path);
  return answer.ok;
}
