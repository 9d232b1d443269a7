// JSON values as YAML. A library for this would take the page past its size limit.

/** Readers of YAML disagree about bare text such as `on`, `0o7` and `12:30`, so only plain words go without quotes. */
const BARE = /^(?!(y|n|yes|no|on|off|true|false|null|nan|inf|infinity)$)[a-z/][\w./:@-]*(?<!:)$/i;

const isBlock = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && Object.keys(value).length > 0;

/** Any JSON on one line is YAML too. */
const inline = (value: unknown): string =>
  typeof value === 'string' && BARE.test(value) ? value : JSON.stringify(value ?? null);

export function yamlLines(value: unknown): string[] {
  if (!isBlock(value)) return [inline(value)];
  return Object.entries(value).flatMap(([key, item]) => {
    const [first = '', ...rest] = yamlLines(item);
    const nested = rest.map((line) => `  ${line}`);
    if (Array.isArray(value)) return [`- ${first}`, ...nested];
    return isBlock(item) ? [`${inline(key)}:`, `  ${first}`, ...nested] : [`${inline(key)}: ${first}`];
  });
}
