import type { Kube } from '../../clients/kubernetes/transport.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { RequestError } from '../../model/kubernetes/failures.js';
import { is, TYPES } from '../../model/kubernetes/kinds.js';
import { noRecreateMarkerOf, type Marked } from '../../model/kubernetes/markers.js';
import { describe, pin, refOf, type LiveObject } from '../../model/kubernetes/objects.js';
import { lowestLimit, type Refusal } from '../../model/plan/guards.js';
import type { Cascade, PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { WAVES } from '../../model/plan/waves.js';
import { countKinds } from '../../model/text/text.js';
import { planTeardown, type PlanningRequest } from '../kubernetes/plan.js';
import { createRememberingReader } from '../kubernetes/memory.js';

export interface Removal {
  old: LiveObject;
  cascade: Cascade['policy'];
  options: PlanOptions;
  guards: PlanningRequest['policy'];
}

/** `marked` is the old object itself, or its manifest. */
export function checkRecreation(old: LiveObject, marked: Marked, { overrideKeep }: PlanOptions): Refusal[] {
  const marker = overrideKeep ? undefined : noRecreateMarkerOf(marked);
  if (marker === undefined) return [];
  const message = `${describe(old)} would be recreated, and is marked "${marker}" (--override-keep-markers overrides this)`;
  return [{ guard: 'keep-marker', message, object: refOf(old) }];
}

/** Plans and guards the deletion of an old object, as for any teardown. Changes nothing. */
export async function planRemoval(kube: Kube, discovery: Discovery, removal: Removal): Promise<Plan> {
  const { old, cascade, options, guards } = removal;
  const plan = await planTeardown(createRememberingReader(kube), discovery, {
    targets: [old],
    policy: { ...guards, spareData: options.spareData },
    options: {
      ...options,
      cascade: { uid: old.uid, policy: cascade },
      maxObjects: lowestLimit(options.maxObjects, guards.maxObjects),
    },
    // Its instances are the data that a CRD's deletion destroys.
    includeDependants: is(old, TYPES.crd),
  });
  // That flag would delete things which no manifest brings back, so this command does not have it.
  for (const refusal of plan.refusals)
    refusal.message = refusal.message.replace(/ \(--include-dependants [^,]*\)$|--include-dependants [^,]*, and /, '');
  plan.refusals.push(...checkRecreation(old, old, options));
  return plan;
}

/** The command could read all this, so a worker that cannot has lost access. That blocks, and ends nothing. */
export function requireAccess(plan: Plan): Plan {
  const [first] = plan.refusals;
  if (first && plan.refusals.every(({ guard }) => guard === 'unreadable'))
    throw new RequestError(first.message, { status: 403 });
  return plan;
}

/** A plan that only waits, for an object that someone else has deleted. */
export function planWaiting(dying: LiveObject): Pick<Plan, 'lanes' | 'objects'> {
  const wave = WAVES.resources;
  return {
    lanes: [{ after: [], first: { wave, counts: countKinds([dying]) } }],
    objects: [{ ...pin(dying), lane: 0, wave, via: 'target' }],
  };
}
