import type { RawObject } from '../../clients/kubernetes/raw.js';
import { unique } from '../../model/collections.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import type { ResourceType } from '../../model/kubernetes/objects.js';
import type { Controllers, Grant, Workload } from '../../model/kubernetes/workloads.js';
import { joinReadings, type Reader, type Reading } from './reader.js';

interface RawWorkload extends RawObject {
  spec: {
    replicas?: number;
    selector?: { matchLabels?: Record<string, string> };
    template: {
      spec: { serviceAccountName?: string; containers: { name: string; image?: string; command?: string[] }[] };
    };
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

const NAME_LABELS = ['app', 'app.kubernetes.io/name', 'k8s-app', 'name'];
const WRITE_VERBS = ['update', 'patch', '*'];

function toWorkload(type: ResourceType, { metadata, spec, status }: RawWorkload): Workload {
  const { name, namespace, uid, labels = {} } = metadata;
  const lastSegment = (path = ''): string => path.split('/').at(-1)?.split(/[:@]/)[0] ?? '';
  const programs = spec.template.spec.containers.flatMap((one) => [
    one.name,
    lastSegment(one.image),
    lastSegment(one.command?.[0]),
  ]);
  return {
    type,
    namespace,
    name,
    uid,
    serviceAccount: spec.template.spec.serviceAccountName ?? 'default',
    aliases: unique([name, ...NAME_LABELS.flatMap((key) => labels[key] ?? []), ...programs]).filter(Boolean),
    wanted: spec.replicas ?? status?.desiredNumberScheduled ?? 0,
    ready: status?.readyReplicas ?? status?.numberReady ?? 0,
    selector: spec.selector?.matchLabels ?? {},
    terminating: metadata.deletionTimestamp !== undefined,
  };
}

function toGrants(bindings: readonly RawBinding[], roles: readonly RawRole[]): Grant[] {
  const rulesByRole = new Map(
    roles.map(({ metadata, rules }) => [`${metadata.namespace ?? ''}/${metadata.name}`, rules]),
  );
  return bindings.flatMap(({ metadata: { namespace }, roleRef, subjects = [] }) => {
    const rules = rulesByRole.get(`${roleRef.kind === 'Role' ? (namespace ?? '') : ''}/${roleRef.name}`) ?? [];
    const writing = rules.filter(({ verbs }) => verbs.some((verb) => WRITE_VERBS.includes(verb)));
    return subjects
      .filter(({ kind }) => kind === 'ServiceAccount')
      .flatMap((subject) => {
        const account = { namespace: subject.namespace ?? namespace ?? '', name: subject.name };
        return writing.map(({ apiGroups = [], resources = [] }) => ({
          account,
          namespace,
          groups: apiGroups,
          resources,
        }));
      });
  });
}

/** The workloads that could be controllers, and what their ServiceAccounts may write. */
export async function readControllers(
  reader: Reader,
  namespaces: readonly string[],
  everywhere: boolean,
): Promise<{ controllers: Controllers; complete: boolean; readFailures: ReadFailure[] }> {
  const readAll = async <Item>(
    types: ResourceType[],
    keep: (type: ResourceType, raw: never) => Item,
  ): Promise<Reading<Item>> =>
    joinReadings(
      await Promise.all(
        types.map((type) =>
          reader.list({ type, full: true, keep: (raw: never) => keep(type, raw) }, namespaces, everywhere),
        ),
      ),
    );
  const [workloads, roles, bindings] = await Promise.all([
    readAll([TYPES.deployment, TYPES.statefulSet, TYPES.daemonSet], toWorkload),
    readAll([TYPES.role, TYPES.clusterRole], (_, role: RawRole) => role),
    readAll([TYPES.roleBinding, TYPES.clusterRoleBinding], (_, binding: RawBinding) => binding),
  ]);
  return {
    controllers: { workloads: workloads.items, grants: toGrants(bindings.items, roles.items) },
    complete: everywhere && workloads.readFailures.length === 0,
    readFailures: [...workloads.readFailures, ...roles.readFailures, ...bindings.readFailures],
  };
}
