import { declaredType, unavailableApi, type Catalog } from './catalog.js';
import { groupOf, type ResourceType } from './objects.js';
import { nearest } from './suggest.js';

/** By group and kind, the release of Kubernetes that ended a kind. No object of it can exist after that. */
const REMOVED = new Map([
  ['extensions/podsecuritypolicy', '1.16'],
  ['policy/podsecuritypolicy', '1.25'],
  ['settings.k8s.io/podpreset', '1.20'],
  ['auditregistration.k8s.io/auditsink', '1.19'],
  ['admissionregistration.k8s.io/initializerconfiguration', '1.14'],
  ['extensions/thirdpartyresource', '1.8'],
  ['networking.k8s.io/clustercidr', '1.29'],
  ['resource.k8s.io/resourceclass', '1.31'],
  ['resource.k8s.io/resourceclaimparameters', '1.31'],
  ['resource.k8s.io/resourceclassparameters', '1.31'],
  ['resource.k8s.io/podschedulingcontext', '1.32'],
]);

/** These left the group `extensions`. Objects that were made under it still exist, under the new one. */
const MOVED = new Map([
  ['extensions/daemonset', 'apps/v1'],
  ['extensions/deployment', 'apps/v1'],
  ['extensions/replicaset', 'apps/v1'],
  ['extensions/ingress', 'networking.k8s.io/v1'],
  ['extensions/networkpolicy', 'networking.k8s.io/v1'],
]);

function keyOf(apiVersion: string, kind: string): string {
  return `${groupOf(apiVersion)}/${kind}`.toLowerCase();
}

export function movedType(catalog: Catalog, apiVersion: string, kind: string): ResourceType | undefined {
  const home = MOVED.get(keyOf(apiVersion, kind));
  return home === undefined ? undefined : declaredType(catalog, home, kind);
}

/** A clause, if Kubernetes has removed the kind. */
export function whyRemoved(apiVersion: string, kind: string): string | undefined {
  const release = REMOVED.get(keyOf(apiVersion, kind));
  return release && `${kind} in ${apiVersion} was removed in Kubernetes ${release}`;
}

/** Whether a kind belongs to an extension that the cluster has nothing of, and is no slip for a kind that it has. */
export function isUninstalled(catalog: Catalog, apiVersion: string, kind: string): boolean {
  const group = groupOf(apiVersion).toLowerCase();
  const mayBeMeant = (type: ResourceType): boolean =>
    type.group === group ||
    type.kind.toLowerCase() === kind.toLowerCase() ||
    (nearest(group, [type.group]) !== undefined && nearest(kind, [type.kind]) !== undefined);
  // The group of a CRD has a dot in it.
  return (
    group.includes('.') &&
    unavailableApi(catalog, group) === undefined &&
    !catalog.types.some(({ type }) => mayBeMeant(type))
  );
}
