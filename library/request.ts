import { z } from 'zod';
import { UsageError } from '../model/errors.js';
import { whyNotReleasable } from '../model/kubernetes/finalizers.js';
import { DURATION_HINT, parseDuration } from '../model/text/duration.js';
import type { DeleteRequest } from './types.js';

const text = z.string().regex(/\S/, 'It is empty');
const flag = z.boolean().optional();

const finalizer = text.superRefine((name, context) => {
  const whyNot = whyNotReleasable(name);
  if (whyNot !== undefined) context.addIssue(whyNot);
});

const schema = z
  .strictObject({
    targets: z.array(text).min(1, 'Name a target, such as namespace/shop'),
    namespace: text.optional(),
    allNamespaces: flag,
    selector: text.optional(),
    all: flag,
    maxObjects: z.int().positive().optional(),
    overrideKeepMarkers: flag,
    includeDependants: flag,
    allowUnverified: flag,
    stuckAfter: text
      .refine((value) => !!parseDuration(value), `It is not a duration above zero: ${DURATION_HINT}`)
      .optional(),
    releaseFinalizers: z.array(finalizer).optional(),
  })
  .refine(({ all, selector }) => !all || selector === undefined, 'all cannot be combined with selector')
  .refine(
    ({ allNamespaces, namespace }) => !allNamespaces || namespace === undefined,
    'allNamespaces cannot be combined with namespace',
  ) satisfies z.ZodType<DeleteRequest>;

/** Types do not reach JavaScript or a workflow's input, and a misspelt key or an empty selector would widen a deletion. */
export function checkRequest(request: unknown): DeleteRequest {
  const { data, error } = schema.safeParse(request);
  if (data) return data;
  const problems = error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.join('.')}: ${message}` : message,
  );
  throw new UsageError(`The teardown request is not valid. ${problems.join('; ')}`);
}
