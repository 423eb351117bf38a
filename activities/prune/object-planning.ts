import { lowestLimit, type GuardPolicy } from '../../model/guards.js';
import { describe, isTerminating } from '../../model/objects.js';
import type { PlannedObject, PlanOptions } from '../../model/plan.js';
import type { Plan } from '../../model/planner.js';
import { keysOfObject } from '../../model/prune/objects.js';
import type { PruneJob } from '../../model/prune/protocol.js';
import { firstOf } from '../../model/prune/receipt.js';
import type { SettingsOf } from '../../model/prune/settings.js';
import { planTeardown } from '../kubernetes/planning.js';
import { createReader } from '../kubernetes/reader.js';
import { surveyObjects, type OwnedObject } from './objects.js';
import { draftPrune, type Draft } from './planning.js';
import type { ProviderContext } from './providers.js';

export interface ObjectsRequest {
  job: PruneJob & { provider: SettingsOf<'kubernetes'> };
  policy: Omit<GuardPolicy, 'overrideKeep'>;
  /** What a command's flags add. */
  options?: Partial<PlanOptions>;
  /** Plan no target but these. */
  within?: ReadonlySet<string>;
}

export type ObjectsDraft = Draft<OwnedObject> & { plan: Plan; options: PlanOptions };

/** Orders and guards what is undesired, less whatever would take a desired object along. Changes nothing. */
export async function draftObjects(context: ProviderContext, request: ObjectsRequest): Promise<ObjectsDraft> {
  const { job, policy, within } = request;
  const { selector, allowUnverified } = job.provider;
  const options = {
    overrideKeep: false,
    allowUnverified,
    ...request.options,
    maxObjects: lowestLimit(request.options?.maxObjects, policy.maxObjects),
    pruning: { selector },
  };
  const surveyor = await surveyObjects(context, job.provider, job.desired);
  const planFor = (targets: readonly OwnedObject[]): Promise<Plan> =>
    planTeardown(createReader(context.kube), context.catalog, {
      targets: targets.map(({ live }) => live),
      policy,
      options,
      includeDependants: false,
    });

  for (;;) {
    const draft = await draftPrune(surveyor, { allowEmpty: job.allowEmpty }, job.threshold);
    const targets = draft.doomed.filter(({ uid }) => within?.has(uid) ?? true);
    const plan = await planFor(targets);
    const desiredIn = ({ objects }: Plan): PlannedObject | undefined =>
      objects.find((object) => keysOfObject(object).some((key) => draft.stock?.wanted.byKey.has(key)));
    if (!desiredIn(plan)) {
      const { findings } = draft;
      findings.refusals = firstOf(findings.refusals, plan.refusals);
      return { ...draft, plan, options };
    }

    /** Halves the targets until it has those that carry something desired, alone or only together. */
    const blame = async (suspects: OwnedObject[], victim: PlannedObject): Promise<void> => {
      const middle = Math.ceil(suspects.length / 2);
      const before = surveyor.uses.size;
      for (const half of suspects.length > 1 ? [suspects.slice(0, middle), suspects.slice(middle)] : []) {
        const found = desiredIn(await planFor(half));
        if (found) await blame(half, found);
      }
      if (surveyor.uses.size > before) return;
      for (const { uid } of suspects)
        surveyor.uses.set(uid, `deleting it would take along ${describe(victim)}, which is desired`);
    };
    await blame(targets, desiredIn(plan) as PlannedObject);
  }
}

/** The targets of a sealed plan that a new plan would leave alone. What is already going cannot be called back. */
export async function findSpared(
  context: ProviderContext,
  request: ObjectsRequest,
  planned: readonly PlannedObject[],
): Promise<string[]> {
  const within = new Set(planned.filter(({ via }) => via === 'target').map(({ uid }) => uid));
  const { stock, doomed, findings } = await draftObjects(context, { ...request, within });
  if (!stock) throw new Error(findings.refusals[0]?.message);
  const going = new Set(doomed.map(({ uid }) => uid));
  const owned = stock.items.flatMap(({ resource: { uid, live } }) =>
    going.has(uid) || isTerminating(live) ? [] : uid,
  );
  const disowned = stock.views.slice(0, 1).flatMap((view) => ('listing' in view ? (view.listing.ignored ?? []) : []));
  return [...owned, ...disowned.map(({ object }) => object.uid)].filter((uid) => within.has(uid));
}
