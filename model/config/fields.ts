import { z } from 'zod';
import { LABEL_KEY, parseSelector } from '../kubernetes/selector.js';
import { DURATION_HINT, parseDuration, SECOND } from '../text/duration.js';
import { compileGlob, MOST_GROUPS } from './glob.js';

/** Text such as "90s", read as milliseconds. */
export const duration = z.string({ error: `is not a duration: ${DURATION_HINT}` }).transform((text, context) => {
  const milliseconds = parseDuration(text);
  if (milliseconds !== undefined) return milliseconds;
  context.addIssue({ code: 'custom', message: `is not a duration: ${DURATION_HINT}` });
  return z.NEVER;
});

export const positiveDuration = duration.refine((milliseconds) => milliseconds > 0, 'must be longer than zero');

/** How often a Temporal Schedule starts a run. */
export const scheduleInterval = positiveDuration.refine(
  (milliseconds) => milliseconds >= SECOND,
  'must be at least 1s',
);

export const allowUnverified = z
  .boolean()
  .default(false)
  .describe('Go on although the guards cannot read some kinds, and record them.');

export const shortName = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$/, 'must be at most 40 lowercase letters, digits and dashes');

export const text = z.string().min(1);

function isGlob(pattern: string): boolean {
  try {
    compileGlob(pattern);
    return true;
  } catch {
    return false;
  }
}

export const glob = text.refine(
  (pattern) => pattern === '' || isGlob(pattern),
  `must be a glob such as prod-*, of at most 65536 characters and ${MOST_GROUPS} parentheses, without back-references`,
);

/**
 * YAML reads `- prod, staging` as one entry. No namespace has a comma or white space in its name, so these part the
 * globs that were meant. The entry itself stays, since a negation in it may match more than its parts do.
 */
export function withListedGlobs(entry: string): string[] {
  let depth = 0;
  const parted = entry.replace(/[\s,()[\]{}]/g, (mark) => {
    if ('([{'.includes(mark)) depth++;
    else if (')]}'.includes(mark)) depth--;
    else if (depth <= 0) return ' ';
    return mark.trim();
  });
  return [...parted.split(' ').filter((part) => part !== '' && part !== entry && isGlob(part)), entry];
}

export const labelKey = z.string().regex(LABEL_KEY, 'must be a label or annotation key, such as example.com/owner');

export const kind = z
  .string()
  .regex(/^[A-Za-z][\w.-]*$/, 'must be one kind, such as configmaps or widgets.example.com');

export const kinds = z.array(kind).min(1);

export const fieldPath = z.string().regex(/^\w+(\.\w+)*$/, 'must be a field path, such as spec.level');

/** What narrows the objects that a part of the watcher acts on. */
export const scopeFields = {
  namespaces: z.array(glob).min(1).optional().describe('Globs for the namespaces to act in. By default, all.'),
  selector: text
    .refine((selector) => parseSelector(selector) !== undefined, 'must be a label selector, such as env=preview')
    .optional()
    .describe('Act only on objects that match this label selector.'),
};
