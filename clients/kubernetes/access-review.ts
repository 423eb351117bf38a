import { isWaiting } from '../../model/kubernetes/failures.js';
import type { ResourceType, ServiceRef } from '../../model/kubernetes/objects.js';
import type { Kube } from './transport.js';

export interface Permission {
  verb: string;
  type: Pick<ResourceType, 'group' | 'plural'>;
  namespace?: string;
  name?: string;
  subresource?: string;
}

async function review(
  kube: Kube,
  resource: string,
  { verb, type, namespace, name, subresource }: Permission,
  subject?: object,
): Promise<boolean> {
  const resourceAttributes = { verb, group: type.group, resource: type.plural, subresource, namespace, name };
  const { status } = await kube.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: `/apis/authorization.k8s.io/v1/${resource}`,
    body: { spec: { resourceAttributes, ...subject } },
  });
  return status.allowed;
}

export function callerMay(kube: Kube, permission: Permission): Promise<boolean> {
  return review(kube, 'selfsubjectaccessreviews', permission);
}

export function serviceAccountMay(kube: Kube, account: ServiceRef, permission: Permission): Promise<boolean> {
  return review(kube, 'subjectaccessreviews', permission, {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${account.namespace}`, 'system:authenticated'],
  });
}

/** The name by which the API server knows this process. Undefined if it does not say. */
export function readUserName(kube: Kube): Promise<string | undefined> {
  const ask = async (version: string): Promise<string | undefined> => {
    const path = `/apis/authentication.k8s.io/${version}/selfsubjectreviews`;
    const request = { method: 'POST', path, body: {}, repeatable: true } as const;
    return (await kube.request<{ status: { userInfo: { username?: string } } }>(request)).status.userInfo.username;
  };
  // Kubernetes 1.27 has only the beta.
  return ask('v1')
    .catch((error: unknown) => (isWaiting(error, 'kind-not-served') ? ask('v1beta1') : undefined))
    .catch(() => undefined);
}
