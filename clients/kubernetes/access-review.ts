import type { ResourceType, ServiceRef } from '../../model/objects.js';
import type { Kube } from './transport.js';

export interface Permission {
  verb: string;
  type: ResourceType;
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
  return kube
    .request<{ status: { userInfo: { username?: string } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: {},
      repeatable: true,
    })
    .then(
      ({ status }) => status.userInfo.username,
      () => undefined,
    );
}
