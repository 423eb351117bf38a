import { listLive } from '../../clients/kubernetes/reading.js';
import { isNamespace } from '../../model/kinds.js';
import { describe, refOf, type LiveObject } from '../../model/objects.js';
import type { Plan } from '../../model/planner.js';
import { MOST_LISTED } from '../../model/report.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { dependantsSelector, isByNameAlone } from '../../model/rules/triggers.js';
import { isLabelValue } from '../../model/selector.js';
import { findNamesake } from '../kubernetes/behind.js';
import { planTeardown } from '../kubernetes/planning.js';
import { createReader } from '../kubernetes/reader.js';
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
  const options = { overrideKeep: false, allowUnverified: cleanup.allowUnverified, maxObjects: guards.maxObjects };
  const plan = await planTeardown(createReader(kube), await context.catalog(true), {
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
    return undefined;
  }
  // Once the owner is gone, a new one may take its name, and what was just listed could be that one's.
  await context.beforeWrite();
  return plan.objects.length > 0 ? plan : undefined;
}
