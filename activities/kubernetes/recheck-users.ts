import { unique } from '../../model/collections.js';
import type { Member } from '../../model/execution/membership.js';
import type { RoundRequest } from '../../model/execution/rounds.js';
import { mayRefuse } from '../../model/impact/users.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import { isDefaultAccount } from '../../model/kubernetes/kinds.js';
import { isTerminating, type LiveObject } from '../../model/kubernetes/objects.js';
import type { OutsideNeeds } from '../../model/plan/guards.js';
import type { Inclusion, Lane } from '../../model/plan/plan.js';
import { WAVES } from '../../model/plan/waves.js';
import { MINUTE } from '../../model/text/duration.js';
import type { Surroundings } from './arrivals.js';
import { readUsers, type UsersQuestion } from './users.js';

type MembersOf = (lane: number) => Member[];

interface Round extends Pick<UsersQuestion, 'scope' | 'rules' | 'kinds'> {
  vias: ReadonlyMap<string, Inclusion>;
  membersOf: MembersOf;
}

/** Whether the planner's search for users still counts. */
function isFresh({ arrivals }: RoundRequest): boolean {
  return Date.now() - (arrivals?.requestedAt ?? 0) < MINUTE;
}

/** What may be deleted in this round, and may have gained a user since the plan was made. A prune looks for itself. */
function dueForUsers(request: RoundRequest, membersOf: MembersOf): LiveObject[] {
  const { plan, positions, options, prune } = request;
  if (options.observeOnly || options.allowOutsideUsers || prune) return [];
  const wasJustChecked = (lane: Lane | undefined, wave: number): boolean =>
    isFresh(request) && !lane?.checksUsers && wave <= (lane?.first.wave ?? 0);
  const lanes = positions.some(({ yields }) => yields)
    ? plan.lanes.map((_, lane) => ({ lane, wave: WAVES.configuration - 1, revisit: true }))
    : [];
  return unique(
    [...positions, ...lanes]
      .filter(({ lane, wave, revisit }) => revisit || !wasJustChecked(plan.lanes[lane], wave))
      .flatMap(({ lane, wave }) => membersOf(lane).filter((member) => member.wave <= wave))
      .map(({ object }) => object)
      .filter((object) => !isTerminating(object) && !isDefaultAccount(object)),
  );
}

/** Looks again for the users of what a round may delete. `unsearched` is where that was not possible. */
export async function recheckUsers(
  surroundings: Surroundings,
  request: RoundRequest,
  { scope, rules, kinds, vias, membersOf }: Round,
): Promise<OutsideNeeds & { unsearched: ReadFailure[] }> {
  const { plan, options } = request;
  const subjects = dueForUsers(request, membersOf).filter((object) => mayRefuse(object, vias.get(object.uid), options));
  if (subjects.length === 0) return { unsearched: [] };
  // Only a planner that could read everything has seen which kinds have users, and has looked where this worker cannot.
  const wasBlind = plan.lanes.some(({ checksUsers }) => checksUsers);
  const question = { scope, subjects, rules, behind: options.behind?.object.uid, kinds: wasBlind ? undefined : kinds };
  const { uses, blindSpots, readFailures } = await readUsers(surroundings, question);
  if (!options.allowUnverified) await surroundings.reader.confirmDenied(readFailures);
  return {
    breaking: uses.filter(({ harm }) => harm === 'breaks'),
    blindSpots: (wasBlind || !isFresh(request)) && !options.allowUnverified ? blindSpots : [],
    unsearched: readFailures,
  };
}
