import { listLive } from '../../clients/kubernetes/read.js';
import { declaredType } from '../../model/kubernetes/discovery.js';
import { isNamespace } from '../../model/kubernetes/kinds.js';
import { describe, refOf, type LiveObject } from '../../model/kubernetes/objects.js';
import { isLabelValue } from '../../model/kubernetes/selector.js';
import { hashOf } from '../../model/plan/digest.js';
import type { Plan } from '../../model/plan/planner.js';
import { MOST_LISTED } from '../../model/report/report.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { dependantsSelector, isByNameAlone } from '../../model/rules/triggers.js';
import { HOUR } from '../../model/text/duration.js';
import { findNamesake } from '../kubernetes/owning-finalizer.js';
import { planTeardown } from '../kubernetes/plan.js';
import { createRememberingReader } from '../kubernetes/memory.js';
import { createReader, lookUp } from '../kubernetes/reader.js';
import type { CleanupContext } from './context.js';

type Dependants = CleanupOf<'dependants'>;

async function findDependants(context: CleanupContext, cleanup: Dependants): Promise<LiveObject[]> {
  const { object: owner } = context.job;
  if (!isLabelValue(owner[cleanup.value])) return [];
  const lists = cleanup.kinds.map(async (kind) => {
    const type = await context.typeOf(kind);
    return type ? listLive(context.kube, { type, labelSelector: dependantsSelector(cleanup, owner) }) : [];
  });
  return (await Promise.all(lists)).flat().filter(({ uid }) => uid !== owner.uid);
}

/** A name alone does not say whose a dependant is while a namesake lives in another namespace. */
async function checkNamesakes({ kube, job: { rule, object } }: CleanupContext, { label }: Dependants): Promise<void> {
  const namesake = isByNameAlone(rule, object) && (await findNamesake(kube, object));
  if (namesake)
    throw new Error(
      `The label ${label} could also name ${describe(namesake)}. Give the rule a namespaceLabel, or label by UID`,
    );
}

/** While this stays the same, so does a guard's refusal. It changes every hour, since a refusal may rest on more. */
async function digestOfRefusal(context: CleanupContext, targets: readonly LiveObject[]): Promise<string> {
  const discovery = await context.discovery();
  const named = (context.tally.refused?.failed ?? []).flatMap(
    ({ object: { apiVersion, kind, namespace, name, uid } }) => {
      const type = declaredType(discovery, apiVersion, kind);
      return type && !targets.some((target) => target.uid === uid) ? [{ type, namespace, name }] : [];
    },
  );
  const { found } = await lookUp(createReader(context.kube), discovery, named);
  const versions = [...targets, ...found].map(({ uid, resourceVersion }) => [uid, resourceVersion]);
  return hashOf([context.guards, versions, Math.floor(Date.now() / HOUR)]);
}

/** Plans the deletion of what is left. The workflow runs that plan like any other. Undefined when nothing is. */
export async function planDependants(context: CleanupContext, cleanup: Dependants): Promise<Plan | undefined> {
  const { kube, job, guards, tally } = context;
  const labelled = await findDependants(context, cleanup);
  // It would wait for the owner, which waits for it.
  const home = labelled.find((object) => isNamespace(object) && object.name === job.object.namespace);
  if (home) context.keep(home, 'it holds the object whose dependant it is');
  const targets = labelled.filter((object) => object !== home);
  if (targets.length === 0) return undefined;

  await checkNamesakes(context, cleanup);
  const digest = await digestOfRefusal(context, targets);
  if (tally.refused?.digest === digest) {
    Object.assign(tally, { failures: targets.length, failed: tally.refused.failed });
    return undefined;
  }
  tally.refused = undefined;
  const options = {
    overrideKeep: false,
    allowUnverified: cleanup.allowUnverified,
    maxObjects: guards.maxObjects,
    behind: { object: job.object, finalizer: job.rule.finalizer },
  };
  const plan = await planTeardown(createRememberingReader(kube), await context.discovery(true), {
    targets,
    options,
    policy: guards,
    includeDependants: false,
  });
  if (plan.objects.some(({ uid }) => uid === job.object.uid))
    throw new Error('One of its dependants owns it, so each would wait for the other');
  if (plan.refusals.length > 0) {
    tally.failures = targets.length;
    const refused = plan.refusals.map(({ object = refOf(job.object), message, guard }) => ({
      object,
      why: message,
      guarded: guard !== 'unreadable',
    }));
    const heldBack = targets
      .filter(({ uid }) => !refused.some(({ object }) => object.uid === uid))
      .map((object) => ({ object: refOf(object), why: 'a guard refused the plan that it is part of', guarded: true }));
    tally.failed = [...refused, ...heldBack].slice(0, MOST_LISTED);
    if (refused.every(({ guarded }) => guarded)) tally.refused = { digest, failed: tally.failed };
    return undefined;
  }
  // Once the owner is gone, a new one may take its name, and what was just listed could be that one's.
  await context.beforeWrite();
  return plan.objects.length > 0 ? plan : undefined;
}
