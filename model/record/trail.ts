import type { Arrival } from '../arrivals.js';
import { refOf, type ObjectRef, type Pinned } from '../objects.js';
import type { SealedPlan } from '../plan.js';
import type { Progress, Work } from '../prune/protocol.js';

/** One run of a workflow, as its history tells it. */
export interface RunHistory {
  args: unknown[];
  result?: unknown;
  activities: { name: string; args: unknown[]; result?: unknown }[];
}

/** Objects that a workflow set out to delete. */
export type Batch = { plan: SealedPlan; fates?: string } | { resources: ObjectRef[]; progress?: Progress };

export interface Trail {
  /** Oldest first. */
  batches: Batch[];
  /** What rounds found in planned namespaces. */
  arrivals: ObjectRef[];
  /** The object behind whose finalizer a cleanup ran. */
  trigger?: { object: ObjectRef; released: boolean };
}

/** The fields by which inputs and results name objects. Each payload has only some. */
interface Payload extends Partial<SealedPlan> {
  plan?: Payload | string;
  going?: Payload;
  confirmed?: Payload;
  pruning?: { plan?: Payload };
  work?: Work;
  zombies?: Pinned[];
  object?: Pinned;
  fates?: string;
  progress?: Progress;
  released?: unknown;
  arrivals?: Arrival[];
}

const read = (value: unknown): Payload => (typeof value === 'object' && value !== null ? value : {});

function planIn(value: unknown): SealedPlan | undefined {
  return [read(value), read(read(value).plan)].find(({ contents }) => contents) as SealedPlan | undefined;
}

/** What a prune or a sweep has found, and may still have to get approved. */
function proposalIn(value: unknown): Batch | undefined {
  const { work, zombies = [] } = read(value);
  if (work) return 'sealed' in work ? { plan: work.sealed } : { resources: work.resources };
  return zombies.length > 0 ? { resources: zombies.map(refOf) } : undefined;
}

/** Finds every plan in the runs of one workflow, oldest first, with what became of it. */
export function followTrail(runs: readonly RunHistory[]): Trail {
  const batches = new Map<string, Batch>();
  const arrivals: ObjectRef[] = [];
  let proposal: Batch | undefined;
  let trigger: Trail['trigger'];
  function notePlan(plan: SealedPlan | undefined, fates?: string): void {
    if (!plan) return;
    proposal = undefined;
    if (fates !== undefined || !batches.has(plan.digest)) batches.set(plan.digest, { plan, fates });
  }

  for (const { args, result: end, activities } of runs) {
    const [request, carried] = [read(args[0]), args[1]];
    if (carried === undefined) proposal = proposalIn(request.confirmed);
    else proposal = proposalIn(read(carried).pruning?.plan) ?? proposalIn(carried);
    if (request.object) trigger ??= { object: refOf(request.object), released: false };

    for (const { name, args: inputs, result } of activities) {
      const { fates, progress, going, released, arrivals: found = [] } = read(result);
      arrivals.push(...found.map(({ object }) => object));
      notePlan(planIn(inputs[0]), fates);
      notePlan(planIn(going));
      if (name === 'deleteResources') {
        const resources = inputs[1] as ObjectRef[];
        batches.set(resources.map(({ uid }) => uid).join(), { resources, progress });
      }
      if (name === 'deleteResources' || (name === 'deleteZombies' && result)) proposal = undefined;
      if (name === 'planPrune' || name === 'findZombies') proposal = proposalIn(result) ?? proposal;
      if (name === 'releaseForRule' && released && trigger) trigger.released = true;
    }
    notePlan(planIn(request), read(end).fates);
  }
  // A proposal goes first, so that anything known about its objects replaces it.
  return { batches: [...(proposal ? [proposal] : []), ...batches.values()], arrivals, trigger };
}
