import { DEFAULT_SCHEMA, FAILSAFE_SCHEMA, Type } from 'js-yaml';
import { digitsOf, exactInteger, type Int64 } from '../text/json.js';

function scalar(name: string, pattern: RegExp, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => pattern.test(text ?? ''),
    construct: (text: string | null) => construct(text ?? ''),
  });
}

function integer(text: string): number | Int64 {
  const digits = text.replace(/^[-+]|_/g, '').replace(/^0(?=[0-7]+$)/, '0o');
  const sign = text.startsWith('-') ? -1 : 1;
  const rounded = sign * Number(digits);
  if (Number.isSafeInteger(rounded) || Math.abs(rounded) > 2 ** 63) return rounded;
  const exact = exactInteger(BigInt(sign) * BigInt(digits));
  if (typeof exact === 'number') return exact;
  // As a key it becomes text, and the parser asks only a tagged object for that.
  return Object.defineProperties(exact, {
    [Symbol.toStringTag]: { value: 'Int64' },
    toString: { value: () => digitsOf(exact) },
  });
}

const nothing = scalar('null', /^(?:|~|null|Null|NULL)$/, () => null);
const merge = scalar('merge', /^<<$/, (text) => text);
const bool = scalar(
  'bool',
  /^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[tT]rue|TRUE|[fF]alse|FALSE|[oO]n|ON|[oO]ff|OFF)$/,
  (text) => /^(?:y|t|on)/i.test(text),
);
const int = scalar('int', /^[-+]?(?:0b[01][01_]*|0o[0-7][0-7_]*|0x[\da-fA-F][\da-fA-F_]*|\d[\d_]*)$/, integer);
const float = scalar('float', /^[-+]?(?:\.\d+|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d+)?$/, (text) =>
  Number(text.replaceAll('_', '')),
);
const binary = scalar('binary', /^[\w+/=\s]*$/, (text) => atob(text));
const timestamp = scalar('timestamp', /^\d/, (text) => text);

/** Values as kubectl reads them, so that a body means the same to both: 0644 is octal, yes is true, dates are text. */
export const KUBERNETES_VALUES = FAILSAFE_SCHEMA.extend({
  implicit: [nothing, bool, int, float, merge],
  explicit: [binary, timestamp],
});

/** Every value as it was written, for files whose names and tokens may look like numbers. */
export const TEXT_VALUES = FAILSAFE_SCHEMA.extend({ implicit: [nothing, merge] });

/** For writing. It quotes text such as 1_000 too, which is a number to kubectl and not to the writer. */
export const QUOTING = DEFAULT_SCHEMA.extend({
  implicit: [
    new Type('!numeral', { kind: 'scalar', resolve: (text: string) => int.resolve(text) || float.resolve(text) }),
    new Type('!int64', {
      kind: 'scalar',
      resolve: () => false,
      predicate: (value) => !!digitsOf(value),
      represent: (value) => digitsOf(value) ?? '',
    }),
  ],
});
