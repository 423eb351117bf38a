import type { Survey } from '../../../activities/cluster/survey.js';
import { unique } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import type { HelmManifest } from '../../../model/helm/record.js';
import type { Hook } from '../../../model/helm/release.js';
import type { Remnant } from '../../../model/impact/remnants.js';
import type { ReadFailure } from '../../../model/kubernetes/failures.js';
import { homeOf } from '../../../model/kubernetes/kinds.js';
import { describe, type Address, type LiveObject } from '../../../model/kubernetes/objects.js';
import { MOST_NAMESPACES } from '../../../model/plan/plan.js';
import { listSome } from '../../../model/text/text.js';
import type { Cluster } from '../cluster.js';

export interface TargetFlags {
  namespace?: string;
  allNamespaces?: boolean;
  selector?: string;
  fieldSelector?: string;
  all?: boolean;
  filename?: string[];
  kustomize?: string;
  recursive?: boolean;
  helmRelease?: string[];
  hooks?: boolean;
  includeCrds?: boolean;
  wholeCluster?: string;
  except?: string[];
}

export interface Targets {
  /** How the request reads in a list. */
  label: string;
  /** The same whenever the same thing is asked for, whatever has gone since. */
  identity: unknown;
  /** Set when exactly one object was named. */
  single?: Address;
  /** Set when objects were matched, not named, so none can be missing. */
  selected?: true;
  kinds: string[];
  namespaces: string[];
  found: LiveObject[];
  missing: Address[];
  /** What was asked for and is not there, but has no address: a release, a selection, or an object of a kind that is gone. */
  absent?: string[];
  unreadable: { wanted: Address; readFailure: ReadFailure }[];
  /** About kinds in manifests that the cluster does not serve as they are written. */
  warnings?: string[];
  /** What stays although it belongs to them. */
  remnants?: Remnant[];
  /** The UIDs that go only once all else has gone. */
  last?: string[];
  /** The manifests are for checking the caller's rights, and never leave this process. */
  hooks?: [Hook, HelmManifest][];
  survey?: Survey;
  /** For a whole cluster, which has one teardown at a time: the digest of what is spared. */
  except?: string;
}

/** `namespace` is that of a target that names none. */
export type Finder = (cluster: Cluster, namespace: string) => Promise<Targets>;

/** One way to say what to delete. It checks its input with no cluster, and gives undefined if it is not the way used. */
export type TargetForm = (
  words: readonly string[],
  flags: TargetFlags,
  say: (line: string) => void,
) => Finder | undefined | Promise<Finder | undefined>;

export const LABEL_LENGTH = 120;

/** Whether objects are matched, not named. */
export function selects({ selector, fieldSelector, all }: TargetFlags): boolean {
  return selector !== undefined || fieldSelector !== undefined || !!all;
}

export function requireFound({ missing, absent = [] }: Targets): void {
  const names = [...missing.map(describe), ...absent];
  if (names.length > 0)
    throw new UsageError(`Not found: ${listSome(names, 5)}. With --ignore-not-found=false, nothing is deleted.`);
}

export function nameOf({ type, namespace, name }: Address): string {
  return [type.kind.toLowerCase(), namespace, name].filter(Boolean).join('/');
}

export function summarise(addresses: readonly Address[]): Pick<Targets, 'kinds' | 'namespaces'> {
  const namespaces = unique(
    addresses.flatMap((address) => (address.name === '' ? address.namespace : homeOf(address)) ?? []),
  );
  // Both become search attributes, whose values are limited to 2 kB.
  const fitting = (values: string[]): string[] =>
    values.sort().filter((_, index) => values.slice(0, index + 1).join('","').length < 1900);
  return {
    kinds: fitting(unique(addresses.map(({ type }) => type.kind.toLowerCase()))),
    namespaces: fitting(namespaces.slice(0, MOST_NAMESPACES)),
  };
}
