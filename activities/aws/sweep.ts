import { ApplicationFailure } from '@temporalio/activity';
import { sealPlan } from '../../clients/temporal/start.js';
import { readGivenUp } from '../../clients/temporal/sweeps.js';
import { sweepJob, type AccountRule, type Zombie } from '../../model/aws/sweep.js';
import { watchingPlan, type SealedPlan } from '../../model/plan/plan.js';
import { MOST_LISTED } from '../../model/report/report.js';
import { abortMark } from '../../model/rules/marks.js';
import { attempt, callingWorkflow, confirmWanted } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { forEachSettled } from '../kubernetes/batch.js';
import { atServedVersion, MissingKindError, readDiscovery } from '../kubernetes/discovery.js';
import { annotate } from '../kubernetes/edit.js';
import { deleteZombies, findZombies, markGivenUp, type Sorted } from './zombies.js';

export interface SweepActivities {
  /** Without a `cluster`, it honours the terminated sweeps of all. */
  findZombies(rule: AccountRule, cluster?: string): Promise<Sorted & { plan: string }>;
  /** `going` is a plan of those that were deleted, for the workflow to wait on. */
  deleteZombies(rule: AccountRule, zombies: Zombie[]): Promise<Omit<Sorted, 'zombies'> & { going?: SealedPlan }>;
  spareZombies(rule: AccountRule, zombies: Zombie[]): Promise<void>;
}

export function createSweepActivities({ kube, temporal, guards }: Dependencies): SweepActivities {
  const surroundings = async (rule: AccountRule): Promise<Parameters<typeof findZombies>[0]> => ({
    kube,
    rule,
    discovery: await readDiscovery(kube),
    guards: { ...guards, overrideKeep: false },
  });
  return {
    findZombies: (rule, cluster = '') =>
      attempt(async (signal) => {
        const givenUp = await readGivenUp(temporal, rule, cluster);
        await markGivenUp(kube, rule, givenUp, signal);
        const found = await findZombies(await surroundings(rule), givenUp).catch((error: unknown) => {
          throw error instanceof MissingKindError ? ApplicationFailure.nonRetryable(error.message) : error;
        });
        return { ...found, spared: found.spared.slice(0, MOST_LISTED) };
      }),
    spareZombies: (rule, zombies) =>
      attempt((signal) =>
        forEachSettled(zombies, signal, async (zombie) => {
          const mark = { [abortMark(sweepJob(rule))]: new Date().toISOString() };
          await atServedVersion(kube, zombie, (served) => annotate(kube, served, mark));
        }),
      ),
    deleteZombies: (rule, judged) =>
      attempt(async (signal) => {
        await confirmWanted(temporal);
        const { zombies, ...rest } = await deleteZombies(await surroundings(rule), judged, signal);
        const going =
          zombies.length > 0 ? await sealPlan(temporal, callingWorkflow(), watchingPlan(zombies)) : undefined;
        return { ...rest, going };
      }),
  };
}
