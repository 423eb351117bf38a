import { unique, uniqueBy } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { describe } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import { readWanted } from '../../model/prune/desired.js';
import {
  buildInventory,
  refOfResource,
  unverifiedIn,
  whyExcessive,
  whyMayLeak,
  whyPartial,
  whySpared,
  type Inventory,
  type Item,
  type View,
} from '../../model/prune/inventory.js';
import { firstOf, type Findings } from '../../model/prune/protocol.js';
import type { Mandate, PruneProvider, Resource } from '../../model/prune/provider.js';
import type { Threshold } from '../../model/prune/settings.js';
import type { Leftover } from '../../model/report/report.js';
import { clip } from '../../model/text/text.js';

/** All of a provider that planning needs. */
export type ReadOnlyProvider<Owned extends Resource> = Omit<PruneProvider<Owned>, 'delete'>;

export function describeFailure(error: unknown): string {
  return clip(messageOf(error), 300);
}

/** Throws if what is desired cannot be read. A group that fails is only noted. */
export async function takeInventory<Owned extends Resource>(
  provider: ReadOnlyProvider<Owned>,
  mandate: Mandate,
): Promise<Inventory<Owned> | Refusal> {
  const wanted = readWanted(await provider.desired(), mandate);
  if ('guard' in wanted) return wanted;
  const views = wanted.groups.map(async (group): Promise<View<Owned>> => {
    try {
      return { group, listing: await provider.listOwned(group) };
    } catch (error) {
      return { group, failure: describeFailure(error) };
    }
  });
  return buildInventory(wanted, await Promise.all(views), mandate.trigger?.own);
}

/** Asks every group that sees the resource, since each may see different users. `sure` are those that found none. */
export async function findUse<Owned extends Resource>(
  provider: ReadOnlyProvider<Owned>,
  { sightings }: Item<Owned>,
  going: readonly Owned[],
): Promise<{ use?: string; sure: Item<Owned>['sightings']; failure?: string }> {
  const sure = [];
  let failure;
  for (const sighting of sightings) {
    try {
      const use = await provider.inUse(sighting.group, sighting.resource, going);
      if (use !== undefined) return { use: `it is in use: ${clip(use, 300)}`, sure: [] };
      sure.push(sighting);
    } catch (error) {
      failure ??= `${sighting.group} cannot tell whether it is in use: ${describeFailure(error)}`;
    }
  }
  return { sure, failure };
}

export interface PruneDraft<Owned extends Resource> {
  findings: Findings;
  doomed: Owned[];
  /** Unset when the sources were refused. */
  inventory?: Inventory<Owned>;
}

const NO_FINDINGS: Findings = {
  owned: 0,
  doomed: 0,
  names: [],
  refusals: [],
  kept: [],
  keptCount: 0,
  ignored: [],
  unverified: [],
  partial: false,
};

/** Says what a prune would delete, and why the rest stays. Changes nothing. */
export async function draftPrune<Owned extends Resource>(
  provider: ReadOnlyProvider<Owned>,
  mandate: Mandate,
  threshold: Threshold,
): Promise<PruneDraft<Owned>> {
  const inventory = await takeInventory(provider, mandate);
  if ('guard' in inventory) return { doomed: [], findings: { ...NO_FINDINGS, refusals: [inventory] } };
  const doomed: Owned[] = [];
  const kept: Leftover[] = [];
  const realms: string[] = [];
  let going: Owned[] = [];
  for (const item of inventory.items) {
    const { resource } = item;
    if ((doomed.at(-1)?.stage ?? 0) < (resource.stage ?? 0)) going = [...doomed];
    const isSpared = whySpared(inventory.wanted, item) !== undefined;
    // One whose use is unknown stays in the plan. It is asked about again, and is not deleted without an answer.
    const why = isSpared ? whyMayLeak(inventory, item) : (await findUse(provider, item, going)).use;
    if (why !== undefined) kept.push({ object: refOfResource(resource), why });
    if (why !== undefined || isSpared) continue;
    doomed.push(resource);
    realms.push(...item.sightings.map(({ realm }) => realm));
  }
  const ignored = inventory.views.flatMap((view) => ('listing' in view ? (view.listing.ignored ?? []) : []));
  const findings = {
    owned: inventory.items.length,
    doomed: doomed.length,
    names: firstOf(doomed).map((resource) => describe(resource)),
    excess: whyExcessive(doomed.length, inventory.items.length, threshold),
    refusals: [],
    kept: firstOf(kept),
    keptCount: kept.length,
    ignored: firstOf(uniqueBy(ignored, ({ object }) => object.uid)),
    unverified: firstOf(unverifiedIn(inventory)),
    partial: whyPartial(inventory) !== undefined,
    own: inventory.own,
    realms: unique(realms),
  };
  return { findings, doomed, inventory };
}
