/** Kubernetes has 64-bit integers, which a number would round. This form also passes through Temporal unchanged. */
const INT64 = 'durable-teardown.dev/int64';
export type Int64 = Record<typeof INT64, string>;

const MAY_HAVE_INT64 = /[:,[]\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function digitsOf(value: unknown): string | undefined {
  return (value as Partial<Int64> | null | undefined)?.[INT64];
}

/** Past 64 bits, Kubernetes rounds too. */
export function exactInteger(value: bigint): number | Int64 {
  const isRounded = !Number.isSafeInteger(Number(value)) && BigInt.asIntN(64, value) === value;
  return isRounded ? { [INT64]: String(value) } : Number(value);
}

/** Undefined unless it is JSON. The parser's own error would quote the text, which may repeat a Secret's values. */
export function parseJson(text: unknown): unknown {
  const json = String(text);
  const keepExact = (token: string): string =>
    /^-?\d{16,19}$/.test(token) ? JSON.stringify(exactInteger(BigInt(token))) : token;
  try {
    const value: unknown = JSON.parse(json);
    return MAY_HAVE_INT64.test(json) ? JSON.parse(json.replace(STRING_OR_NUMBER, keepExact)) : value;
  } catch {
    return undefined;
  }
}

export function formatJson(value: unknown): string {
  return JSON.stringify(value).replace(/\{"durable-teardown\.dev\/int64":"(-?\d+)"\}/g, '$1');
}
