import { z } from 'zod';
import { readDiscovery } from '../activities/kubernetes/discovery.js';
import { readUserName } from '../clients/kubernetes/access-review.js';
import { earlyReport } from '../model/diagnosis/workflow-blockers.js';
import { UsageError } from '../model/errors.js';
import type { TeardownRequest } from '../model/execution/protocol.js';
import { whyNotReleasable } from '../model/kubernetes/finalizers.js';
import type { Plan } from '../model/plan/planner.js';
import type { Report } from '../model/report/report.js';
import { DURATION_HINT, parseDuration } from '../model/text/duration.js';
import { verifyWorkersCluster } from '../starters/requests/cluster-identity.js';
import { requestSettings, findOpenDeletion, nameDeletion, stuckSettings } from '../starters/requests/deletion.js';
import { makePlan, planOptions } from '../starters/requests/plan.js';
import { checkCallerRights } from '../starters/requests/rights.js';
import type { Targets } from '../starters/requests/targets/form.js';
import { parseTargets } from '../starters/requests/targets/index.js';
import type { Access } from './access.js';
import type { DeleteRequest } from './types.js';

const text = z.string().regex(/\S/, 'It is empty');
const flag = z.boolean().optional();

const finalizer = text.superRefine((name, context) => {
  const whyNot = whyNotReleasable(name);
  if (whyNot !== undefined) context.addIssue(whyNot);
});

const schema = z
  .strictObject({
    targets: z.array(text).optional(),
    helmReleases: z.array(text).min(1).optional(),
    hooks: flag,
    includeCrds: flag,
    includeClaims: flag,
    wholeCluster: text.optional(),
    except: z.array(text).optional(),
    namespace: text.optional(),
    allNamespaces: flag,
    selector: text.optional(),
    all: flag,
    maxObjects: z.int().positive().optional(),
    overrideKeepMarkers: flag,
    includeDependants: flag,
    allowUnverified: flag,
    allowOutsideUsers: flag,
    keepData: flag,
    stuckAfter: text
      .refine((value) => !!parseDuration(value), `It is not a duration above zero: ${DURATION_HINT}`)
      .optional(),
    releaseFinalizers: z.array(finalizer).optional(),
  })
  .refine(({ targets, helmReleases, wholeCluster }) => targets?.[0] ?? helmReleases ?? wholeCluster, {
    path: ['targets'],
    error: 'Name a target, such as namespace/shop',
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

/** A request, planned as `teardown delete` plans it, and not yet started. */
export interface Draft {
  id: string;
  targets: Targets;
  plan: Plan;
  terms: Omit<TeardownRequest, 'plan'>;
}

/** `runsHere`: this process is the worker, so its own namespace is guarded too. */
export async function draftTeardown(access: Access, given: DeleteRequest, runsHere: boolean): Promise<Draft> {
  const { targets: words = [], helmReleases, stuckAfter, releaseFinalizers, ...rest } = checkRequest(given);
  const flags = { ...rest, helmRelease: helmReleases };
  const findTargets = await parseTargets(words, flags);
  // A process that lives long sees kinds come and go.
  const cluster = { ...access.cluster, discovery: await readDiscovery(access.cluster.kube) };
  const targets = await findTargets(cluster);
  const plan = await makePlan(cluster, targets, flags, runsHere);
  plan.refusals.push(...(await checkCallerRights(cluster.kube, plan, releaseFinalizers)));

  const origin = { startedBy: await readUserName(cluster.kube), kept: flags.keepData ? [] : undefined };
  const { id, subject } = nameDeletion(access.clusterId, targets, origin);
  const stuckFlags = { releaseFinalizer: releaseFinalizers, stuckAfter: parseDuration(stuckAfter ?? '') };
  const terms = requestSettings(
    plan,
    subject,
    planOptions(flags, cluster),
    stuckSettings(stuckFlags, 'releaseFinalizers'),
  );
  return { id, targets, plan, terms };
}

export async function findOpenId({ client }: Access, { targets, terms }: Draft): Promise<string | undefined> {
  return (await findOpenDeletion(client, terms.subject, targets))?.report.id;
}

/** The final report of a draft that needs no workflow. */
export function earlyEnd({ id, plan, terms }: Draft): Report | undefined {
  const needsWorkflow = plan.refusals.length === 0 && plan.objects.length > 0;
  return needsWorkflow ? undefined : earlyReport(id, terms.subject, plan.refusals, plan);
}

/** Throws if a worker on the cluster's queue was given the wrong --cluster-id, and so would find every UID gone. */
export function checkClusterQueue({ client, cluster: { kube }, clusterId }: Access): Promise<void> {
  const withoutWaiting = { signal: AbortSignal.abort(), warn: (): void => undefined };
  return verifyWorkersCluster({ client, kube, clusterId, given: undefined }, withoutWaiting);
}
