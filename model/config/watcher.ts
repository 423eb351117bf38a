import { z } from 'zod';
import { selects } from '../kubernetes/admission.js';
import { homeOf } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { parseSelector } from '../kubernetes/selector.js';
import { SPELLINGS } from '../plan/expiry.js';
import { SECOND } from '../text/duration.js';
import { allowUnverified, kinds, positiveDuration, scopeFields } from './fields.js';
import { compileGlob } from './glob.js';

export const adoptSchema = z.strictObject({
  kinds: kinds.describe('The kinds to adopt.'),
  ...scopeFields,
  after: positiveDuration.prefault('10m').describe('How long an object may be Terminating before it is adopted.'),
});

export const expireSchema = z.strictObject({
  kinds: kinds.describe('The kinds that may expire.'),
  ...scopeFields,
  spellings: z.array(z.enum(SPELLINGS)).default([]).describe("Other tools' expiry marks to honour too."),
  maxAtOnce: z.int().nonnegative().default(20).describe('More expiries than this within "window" wait for approval.'),
  window: positiveDuration.prefault('5m').describe('What counts as "at once".'),
  allowUnverified,
});

export const watcherSchema = z.strictObject({
  relistEvery: positiveDuration
    .prefault('10m')
    .describe('How often each kind is listed in full, whatever its watch says.'),
  discoverEvery: positiveDuration.prefault('15s').describe('How often to look for kinds that were not installed.'),
  watchFor: positiveDuration
    .refine((milliseconds) => milliseconds >= SECOND && milliseconds <= 35 * SECOND, 'must be between 1s and 35s')
    .prefault('30s')
    .describe('How long the server keeps one watch open. One that lasts much longer has gone silent.'),
});

export type Adoption = z.infer<typeof adoptSchema>;
export type Expiration = z.infer<typeof expireSchema>;
export type WatcherSettings = z.infer<typeof watcherSchema>;

export interface Scope {
  kinds: string[];
  namespaces?: string[];
  selector?: string;
}

/** A Namespace is within the globs by its own name. Other cluster-scoped objects are within no namespace. */
export function createScopeTest({ namespaces, selector }: Scope): (object: LiveObject) => boolean {
  const globs = namespaces?.map((glob) => compileGlob(glob));
  const labels = selector === undefined ? {} : parseSelector(selector);
  return (object) => {
    const home = homeOf(object);
    return (
      (!globs || (home !== undefined && globs.some((matches) => matches(home)))) &&
      labels !== undefined &&
      selects(labels, object.labels)
    );
  };
}

/** The namespaces to watch one by one, so that rights in those are enough. Undefined where globs call for all. */
export function plainNamespaces({ namespaces }: Scope): string[] | undefined {
  return namespaces?.every((name) => /^[a-z0-9-]+$/.test(name)) ? namespaces : undefined;
}

/** False only where two scopes are provably apart. A kind has many spellings, so only plurals can be told apart. */
export function mayOverlap(a: Scope, b: Scope): boolean {
  const areApart = (one?: string[], other?: string[]): boolean =>
    !!one && !!other && !one.some((value) => other.includes(value));
  const pluralsOf = ({ kinds }: Scope): string[] | undefined => {
    const names = kinds.map((kind) => kind.split('.')[0] ?? '');
    // A singular can end in "s" too, as "ingress" does.
    return names.every((name) => /^[a-z]{3,}s$/.test(name)) ? names.flatMap((name) => [name, `${name}es`]) : undefined;
  };
  const demandsOf = ({ selector = '' }: Scope) =>
    (parseSelector(selector)?.matchExpressions ?? []).filter(({ operator }) => operator === 'In');
  const labelsApart = demandsOf(a).some(({ key, values }) =>
    demandsOf(b).some((other) => other.key === key && areApart(values, other.values)),
  );
  return !(labelsApart || areApart(pluralsOf(a), pluralsOf(b)) || areApart(plainNamespaces(a), plainNamespaces(b)));
}
