import type { RawObject } from '../../clients/kubernetes/raw.js';
import { podTraitsOf } from '../../clients/kubernetes/specs.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import type { ResourceType } from '../../model/kubernetes/objects.js';
import { accountKey, type Controllers, type Rights, type Workload } from '../../model/kubernetes/workloads.js';
import { joinReadings, type Reader, type Reading } from './reader.js';

interface RawWorkload extends RawObject {
  spec: {
    replicas?: number;
    selector?: { matchLabels?: Record<string, string> };
  };
  status?: { readyReplicas?: number; numberReady?: number; desiredNumberScheduled?: number };
}

interface RawRole extends RawObject {
  rules?: { apiGroups?: string[]; resources?: string[]; verbs: string[] }[] | null;
}

interface RawBinding extends RawObject {
  roleRef: { kind: string; name: string };
  subjects?: { kind: string; name: string; namespace?: string }[];
}

type Place = [namespaces: readonly string[], everywhere: boolean];

const WRITE_VERBS = ['update', 'patch', '*'];

function toWorkload(type: ResourceType, raw: RawWorkload): Workload {
  const { metadata, spec, status } = raw;
  const { name, namespace, uid } = metadata;
  return {
    type,
    namespace,
    name,
    uid,
    ...podTraitsOf(type, raw),
    wanted: spec.replicas ?? status?.desiredNumberScheduled ?? 0,
    ready: status?.readyReplicas ?? status?.numberReady ?? 0,
    selector: spec.selector?.matchLabels ?? {},
    terminating: metadata.deletionTimestamp !== undefined,
  };
}

function toRights(rawBindings: readonly RawBinding[], roles: readonly RawRole[]): Rights {
  const byKey = new Map(roles.map((role) => [accountKey(role.metadata), role]));
  const bindings = rawBindings.flatMap(({ metadata: { name, namespace, uid }, roleRef, subjects = [] }) => {
    const binding = { type: namespace ? TYPES.roleBinding : TYPES.clusterRoleBinding, name, namespace, uid };
    const role = {
      name: roleRef.name,
      ...(roleRef.kind === 'Role' ? { type: TYPES.role, namespace } : { type: TYPES.clusterRole }),
    };
    return subjects
      .filter(({ kind }) => kind === 'ServiceAccount')
      .map((subject) => ({
        account: { namespace: subject.namespace ?? namespace ?? '', name: subject.name },
        binding,
        role,
        subjectCount: subjects.length,
      }));
  });
  const grants = bindings.flatMap(({ account, binding: { namespace, uid }, role }) => {
    const { rules, metadata } = byKey.get(accountKey(role)) ?? {};
    const sources = [uid, metadata?.uid ?? ''];
    // A provisioner need only create and delete volumes.
    const writing = rules?.filter(({ verbs, resources }) =>
      verbs.some(
        (verb) => WRITE_VERBS.includes(verb) || (verb === 'delete' && resources?.includes(TYPES.volume.plural)),
      ),
    );
    return (writing ?? []).map(({ apiGroups: groups = [], resources = [] }) => ({
      account,
      namespace,
      groups,
      resources,
      sources,
    }));
  });
  return { grants, bindings };
}

async function readAll<Item>(
  reader: Reader,
  [namespaces, everywhere]: Place,
  types: ResourceType[],
  keep: (type: ResourceType, raw: never) => Item,
): Promise<Reading<Item>> {
  const queries = types.map((type) => ({ type, full: true, keep: (raw: never) => keep(type, raw) }));
  return joinReadings(await Promise.all(queries.map((query) => reader.list(query, namespaces, everywhere))));
}

/** What ServiceAccounts may write. */
export async function readRights(reader: Reader, ...place: Place): Promise<Rights & { readFailures: ReadFailure[] }> {
  const [roles, bindings] = await Promise.all([
    readAll(reader, place, [TYPES.role, TYPES.clusterRole], (_, role: RawRole) => role),
    readAll(reader, place, [TYPES.roleBinding, TYPES.clusterRoleBinding], (_, binding: RawBinding) => binding),
  ]);
  return { ...toRights(bindings.items, roles.items), readFailures: [...roles.readFailures, ...bindings.readFailures] };
}

export function readWorkloads(reader: Reader, ...place: Place): Promise<Reading<Workload>> {
  return readAll(reader, place, [TYPES.deployment, TYPES.statefulSet, TYPES.daemonSet], toWorkload);
}

/** The workloads that could be controllers, and what their ServiceAccounts may write. */
export async function readControllers(
  reader: Reader,
  ...place: Place
): Promise<{ controllers: Controllers; complete: boolean; readFailures: ReadFailure[] }> {
  const [workloads, { grants, readFailures }] = await Promise.all([
    readWorkloads(reader, ...place),
    readRights(reader, ...place),
  ]);
  return {
    controllers: { workloads: workloads.items, grants },
    complete: place[1] && workloads.readFailures.length === 0,
    readFailures: [...workloads.readFailures, ...readFailures],
  };
}
