import { groupBy } from '../collections.js';
import type { Remnant } from '../impact/remnants.js';
import { pin, resourceName, type ObjectIdentity, type ResourceType } from '../kubernetes/objects.js';
import type { OrderRules } from '../order/facts.js';
import type { Claim, DecisionRecord } from '../report/decision-record.js';
import { countKinds, type KindCounts } from '../text/text.js';
import type { Spelling } from './expiry.js';
import { WAVES } from './waves.js';

/** Why an object is in a plan. */
export type Inclusion = 'target' | 'content' | 'owned' | 'dependant' | 'inventory' | 'reclaimed';

/** Whether the caller asked for an object, as against one that only goes along. */
export function isAskedFor({ via }: { via?: string }): boolean {
  return via === 'target' || via === 'dependant';
}

export interface PlannedObject extends ObjectIdentity {
  /** An index into the plan's lanes. */
  lane: number;
  wave: number;
  via: Inclusion;
}

export interface NextWave {
  wave: number;
  counts: KindCounts;
  /** The same wave once more, which is no progress. */
  repeat?: true;
}

/** A part of a plan that moves through its waves at its own pace: one whole namespace, or everything else. */
export interface Lane {
  /** `deletedAs`: the kind that mirrors it and was named, such as a Project. The caller's rights may be for that alone. */
  namespace?: { name: string; uid: string; deletedAs?: ResourceType };
  /** Lanes that must have reached a wave before this one starts it. */
  after: number[];
  first: NextWave;
  /** Its waves alone would not keep every edge, so each round looks at the graph. */
  checksEdges?: true;
  /** Its planner could not look everywhere for users, so the worker looks in full, from the first round on. */
  checksUsers?: true;
}

/** How the deletion of one object treats what it owns. All others are deleted in the background. */
export interface Cascade {
  uid: string;
  policy: 'foreground' | 'orphan';
}

export interface PlanOptions {
  overrideKeep: boolean;
  allowUnverified: boolean;
  maxObjects?: number;
  /** The targets go because their time is up, which is checked again like a guard. */
  expiring?: { uids: string[]; spellings: Spelling[] };
  /** The targets go because of their labels. One that no longer matches, or has gained an owner, stays. */
  pruning?: { selector: string; mayHaveOwners?: boolean };
  /** The plan is a cleanup behind this finalizer. Once that is gone, nothing more is deleted. */
  behind?: { object: ObjectIdentity; finalizer: string };
  /** Someone else asked for the deletion. The teardown waits, diagnoses and takes decisions, and deletes nothing. */
  observeOnly?: boolean;
  cascade?: Cascade;
  /** Kinds whose deletion destroys data are guarded. */
  spareData?: boolean;
  /** Who accepted that the plan breaks objects that stay. */
  allowOutsideUsers?: Claim;
  /** From the config that the plan was made with. */
  order?: OrderRules;
  /** The planned Flux and Argo CD objects are stopped first, so they take nothing along. */
  wholeCluster?: boolean;
  /** Each volume that would be destroyed is switched to Retain first. */
  keepData?: true;
  /** The caller has written a backup or declined one, so the worker writes none. */
  noBackup?: true;
  /** It is a saved plan, so whatever arrives needs approval. */
  isSaved?: true;
}

/** Objects that share everything but name and UID. This is the form that histories store. */
export interface ObjectGroup {
  type: ResourceType;
  namespace?: string;
  lane: number;
  wave: number;
  via: Inclusion;
  objects: [name: string, uid: string][];
}

export type Page = ObjectGroup[];

/** Where activities find a plan's objects: in the call itself, or in page workflows. */
export type PlanContents = { inline: Page } | { pagePrefix: string; pages: number };

/** A confirmed plan. The digest covers the lanes and every object. */
export interface SealedPlan {
  digest: string;
  total: number;
  /** The positions of its waves, in order. People see them numbered from 1. */
  waves: number[];
  lanes: Lane[];
  contents: PlanContents;
  /** For the receipt: what it leaves, and the damage that was accepted. */
  remnants?: Remnant[];
  accepted?: DecisionRecord;
  /** It holds every volume and snapshot that it destroys. */
  showsData?: true;
}

export const MOST_NAMESPACES = 500;
/** Each takes about 600 bytes of a workflow's input, for which Temporal allows 2 MB. */
export const MOST_IN_CLUSTER = 2500;
const INLINE_BYTES = 48_000;
const PAGE_BYTES = 256_000;
const GROUP_BYTES = 700;

export function shortDigest(digest: string): string {
  return digest.slice(0, 12);
}

export function pageId(pagePrefix: string, index: number): string {
  return `${pagePrefix}${index + 1}`;
}

export function waveNumber(plan: Pick<SealedPlan, 'waves'>, wave: number): number {
  return Math.max(1, plan.waves.filter((position) => position <= wave).length);
}

export function toPages(objects: readonly PlannedObject[]): Page[] {
  const keyOf = (one: PlannedObject): string =>
    [one.lane, one.wave, one.via, resourceName(one.type), one.namespace].join('/');
  const pages: Page[] = [];
  let page: Page = [];
  let bytes = Infinity;
  for (const members of groupBy(objects, keyOf).values()) {
    let group: ObjectGroup | undefined;
    for (const { name, uid, type, namespace, lane, wave, via } of members) {
      if (bytes > PAGE_BYTES) {
        [page, bytes, group] = [[], 0, undefined];
        pages.push(page);
      }
      if (!group) {
        group = { type, ...(namespace && { namespace }), lane, wave, via, objects: [] };
        page.push(group);
        bytes += Math.min(GROUP_BYTES, JSON.stringify(group).length);
      }
      group.objects.push([name, uid]);
      bytes += encodeURIComponent(name).length + uid.length + 8;
    }
  }
  return pages;
}

export function fitsInline(pages: readonly Page[]): boolean {
  return pages.length <= 1 && JSON.stringify(pages).length <= INLINE_BYTES;
}

/** A plan for `observeOnly`: objects whose deletion has been asked for already, in no order. */
export function watchingPlan(objects: readonly ObjectIdentity[]): { lanes: Lane[]; objects: PlannedObject[] } {
  const wave = WAVES.resources;
  return {
    lanes: [{ after: [], first: { wave, counts: countKinds(objects) } }],
    objects: objects.map((object) => ({ ...pin(object), lane: 0, wave, via: 'target' })),
  };
}

export function objectsOf(page: Page): PlannedObject[] {
  return page.flatMap(({ objects, type, namespace, lane, wave, via }) =>
    objects.map(([name, uid]) => ({ type, namespace, name, uid, lane, wave, via })),
  );
}
