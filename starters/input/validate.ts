import type { z } from 'zod';
import { UsageError } from '../../model/errors.js';
import { didYouMean } from '../../model/text/suggest.js';
import { lineOf, valueAt, type Outline, type Path } from '../../model/yaml/outline.js';

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
};

/** Checks a document against any schema. Messages name keys and valid choices, never the values that were given. */
export function validate<Schema extends z.ZodType>(schema: Schema, document: Outline, file: string): z.output<Schema> {
  // Zod prefers a message given by the schema to this one, and this hook is the only place that sees the failing schema.
  const result = schema.safeParse(document.value, { error: describe });
  if (result.success) return result.data;
  const issue = mostTelling(result.error.issues);
  const path = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
  const absent = issue.code === 'invalid_type' && valueAt(document.value, path) === undefined;
  const cause = (absent ? 'is missing' : issue.message).replace(/(?<![.?])$/, '.');
  throw new UsageError(`${file}:${lineOf(document, path)}: ${nameOf(path)} ${cause}`);
}

/** A wrong kind explains everything after it, and a misspelt key explains the missing one beside it. */
function mostTelling(issues: Issue[]): Issue {
  const issue =
    issues.find((each) => each.code === 'invalid_value' && each.path.length === 1 && !issues.some(hasSuggestion)) ??
    issues.find((each) => each.code === 'unrecognized_keys') ??
    issues[0];
  if (issue === undefined) throw new Error('Validation failed without an issue');
  if (issue.code !== 'invalid_union') return issue;
  // Of a plain union's alternatives, the one that got furthest is the one that was meant.
  const [closest] = issue.errors
    .filter((branch) => branch.some((each) => each.path.length > 0 || each.code !== 'invalid_type'))
    .sort((one, other) => distance(one) - distance(other));
  return closest ? mostTelling(closest.map((each) => ({ ...each, path: [...issue.path, ...each.path] }))) : issue;
}

/** An alternative whose discriminator is absent stops at that one issue, however little else fits. */
function distance(issues: Issue[]): number {
  const stoppedEarly = issues.some((issue) => issue.path.length === 1 && issue.message.startsWith('is missing'));
  return issues.length + (stoppedEarly ? 100 : 0);
}

function hasSuggestion(issue: Issue): boolean {
  return issue.code === 'unrecognized_keys' && issue.message.endsWith('?');
}

function describe(issue: z.core.$ZodRawIssue): string {
  switch (issue.code) {
    case 'unrecognized_keys': {
      const valid = Object.keys((issue.inst as Partial<z.ZodObject> | undefined)?.shape ?? {});
      return `is not a known key.${didYouMean(issue.keys[0] ?? '', valid) || ` Valid keys: ${valid.join(', ')}.`}`;
    }
    case 'invalid_type': {
      const unquoted = issue.expected === 'string' && ['number', 'boolean'].includes(typeof issue.input);
      const hint = issue.input === null ? ', but is empty' : unquoted ? ': put it in quotes' : '';
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}${hint}`;
    }
    case 'invalid_value':
      return choices(issue.input, issue.values);
    case 'invalid_union': {
      const { discriminator } = issue;
      if (discriminator === undefined) return 'has none of the accepted forms';
      const values = (issue.inst as z.ZodType | undefined)?._zod.propValues?.[discriminator];
      return choices(valueAt(issue.input, [discriminator]), [...(values ?? [])]);
    }
    case 'too_small':
      if (issue.origin !== 'number' && issue.minimum === 1) return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}${unitOf(issue.origin)}`;
    case 'too_big':
      return `must be ${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}${unitOf(issue.origin)}`;
    case 'invalid_format':
      return issue.format === 'regex' ? `must match ${String(issue.pattern)}` : `is not a valid ${issue.format}`;
    default:
      return 'is not valid';
  }
}

function choices(given: unknown, values: readonly unknown[]): string {
  const names = values.filter((value) => value !== undefined).map(String);
  const expected = `must be ${names.length > 1 ? 'one of ' : ''}${names.join(', ')}.`;
  if (given === undefined) return `is missing. It ${expected}`;
  return expected + (typeof given === 'string' && names.length > 1 ? didYouMean(given, names) : '');
}

function unitOf(origin: string): string {
  if (origin === 'string') return ' characters long';
  return origin === 'array' ? ' entries long' : '';
}

function nameOf(path: Path): string {
  const name = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('');
  // A forgotten space, as in `{token:abc}`, makes a value part of its key.
  return name.replace(/^\./, '').replace(/[:=\s].*$/s, '…') || 'the document';
}
