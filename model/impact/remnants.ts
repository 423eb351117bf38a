import { groupBy, uniqueBy } from '../collections.js';
import { teardownOf } from '../diagnosis/remedies.js';
import { is, isNamespace, TYPES } from '../kubernetes/kinds.js';
import { HELM_NAMESPACE, HELM_RELEASE, keepMarkerOf } from '../kubernetes/markers.js';
import { describe, isTerminating, pin, refOf, type LiveObject, type ObjectIdentity } from '../kubernetes/objects.js';
import { accountKey, type Rights } from '../kubernetes/workloads.js';
import type { Cluster } from '../order/facts.js';
import { claimsOfSet } from '../order/relations/pods.js';
import type { Leftover } from '../report/report.js';
import { clip, shellCommand } from '../text/text.js';
import { isToBeKept } from './kept-volumes.js';

/** An object that stays, and existed only for what a plan deletes. */
export interface Remnant {
  object: ObjectIdentity;
  why: string;
  /** The UID of the planned object whose deletion leaves it. */
  of: string;
  /** A keep marker would refuse its removal. */
  isKept?: true;
}

export function remnantOf(object: LiveObject, why: string, of: string): Remnant {
  return { object: pin(object), why, of, ...(keepMarkerOf(object) && { isKept: true }) };
}

export function leftoverOf({ object, why, isKept }: Omit<Remnant, 'of'>): Leftover {
  const { words } = teardownOf([object], '', ...(isKept ? ['--override-keep-markers'] : []));
  return { object: refOf(object), why, remove: shellCommand(words) };
}

function retained({ planned, snapshot }: Cluster): Remnant[] {
  return planned.flatMap((holder) =>
    // The receipt has a list of its own for what --keep-data has kept.
    snapshot
      .boundTo(holder)
      .filter((object) => !isToBeKept(object))
      .map((object) => {
        const { policy = '', size, handle } = object.traits?.storage ?? {};
        const data = [size, handle].filter(Boolean).join(', ');
        const why = `its policy is ${policy}, so it outlives ${describe(holder)}${data && ` (${data})`}. Removing it does not delete the storage`;
        return { object, why, of: holder.uid };
      }),
  );
}

function statefulClaims(cluster: Cluster): Remnant[] {
  return cluster.planned.flatMap((set) =>
    claimsOfSet(cluster, set).map((object) => ({
      object,
      why: `${describe(set)} made it, and removing it may destroy its data`,
      of: set.uid,
    })),
  );
}

function idleBindings({ planned }: Cluster, bindings: Rights['bindings']): Remnant[] {
  const accounts = new Map(planned.filter((one) => is(one, TYPES.serviceAccount)).map((one) => [accountKey(one), one]));
  const homes = new Map(planned.filter(isNamespace).map((one) => [one.name, one]));
  return [...groupBy(bindings, ({ binding }) => binding.uid).values()].flatMap((subjects) => {
    const going = subjects.flatMap(
      ({ account }) => accounts.get(accountKey(account)) ?? homes.get(account.namespace) ?? [],
    );
    const [{ binding: object, subjectCount }] = subjects;
    const why = 'all its subjects go, and a new ServiceAccount of the same name would get its rights';
    return going[0] && going.length === subjectCount ? [{ object, why, of: going[0].uid }] : [];
  });
}

function helmObjects({ snapshot, isPlanned }: Cluster): Remnant[] {
  return snapshot.objects.flatMap((object) => {
    const home = object.owners.length === 0 ? snapshot.namespace(object.annotations[HELM_NAMESPACE]) : undefined;
    const release = clip(object.annotations[HELM_RELEASE] ?? '', 60);
    const why = `it belongs to the Helm release ${release}, whose record goes with namespace ${home?.name ?? ''}`;
    return home && isPlanned(home) ? [{ object, why, of: home.uid }] : [];
  });
}

function spared({ planned, snapshot }: Cluster): Remnant[] {
  return planned
    .filter(({ traits }) => traits?.inventory?.cascades)
    .flatMap((applier) =>
      snapshot
        .appliedBy(applier)
        .map((object) => ({ object, why: `${describe(applier)} applied it, and spares it`, of: applier.uid })),
    );
}

/** `going`: all that the plan deletes or takes along. */
export function findRemnants(cluster: Cluster, going: ReadonlySet<string>, bindings: Rights['bindings']): Remnant[] {
  const found = [
    retained(cluster),
    statefulClaims(cluster),
    idleBindings(cluster, bindings),
    helmObjects(cluster),
    spared(cluster),
  ];
  const stays = ({ uid }: ObjectIdentity): boolean => {
    const live: LiveObject | undefined = cluster.snapshot.find(uid);
    return !going.has(uid) && !(live && isTerminating(live));
  };
  return uniqueBy(found.flat(), ({ object }) => object.uid)
    .filter(({ object }) => stays(object))
    .map(({ object, why, of }) => {
      const live = cluster.snapshot.find(object.uid);
      return live ? remnantOf(live, why, of) : { object, why, of };
    });
}
