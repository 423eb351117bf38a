import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../clients/aws/gateway.js';
import { maskAws } from '../../model/aws/account.js';
import { SECOND } from '../../model/text/duration.js';
import type { CleanupContext } from '../cleanups/context.js';
import { iamObject, type IamCalls } from './iam-calls.js';

export interface Principal {
  kind: 'User' | 'Role';
  name: string;
  path: string;
}

/** Something that IAM wants gone, or detached, before it deletes a user or role. */
interface Attachment {
  list: Parameters<IamCalls['list']>[0];
  field: string;
  remove: Parameters<IamCalls['write']>[0];
  /** The property that identifies one, in the list and in the removal alike. */
  key: string;
  /** Set for what has a life of its own, and is only detached. */
  shared?: { kind: string; name: string };
}

const MANAGED = { field: 'AttachedPolicies', key: 'PolicyArn', shared: { kind: 'Policy', name: 'PolicyName' } };
const INLINE = { field: 'PolicyNames', key: 'PolicyName' };

const ATTACHMENTS: Record<Principal['kind'], Attachment[]> = {
  User: [
    { list: 'listAccessKeys', field: 'AccessKeyMetadata', remove: 'deleteAccessKey', key: 'AccessKeyId' },
    {
      list: 'listSigningCertificates',
      field: 'Certificates',
      remove: 'deleteSigningCertificate',
      key: 'CertificateId',
    },
    { list: 'listSSHPublicKeys', field: 'SSHPublicKeys', remove: 'deleteSSHPublicKey', key: 'SSHPublicKeyId' },
    {
      list: 'listMFADevices',
      field: 'MFADevices',
      remove: 'deactivateMFADevice',
      key: 'SerialNumber',
      shared: { kind: 'MFADevice', name: 'SerialNumber' },
    },
    { list: 'listUserPolicies', remove: 'deleteUserPolicy', ...INLINE },
    { list: 'listAttachedUserPolicies', remove: 'detachUserPolicy', ...MANAGED },
    {
      list: 'listGroupsForUser',
      field: 'Groups',
      remove: 'removeUserFromGroup',
      key: 'GroupName',
      shared: { kind: 'Group', name: 'GroupName' },
    },
  ],
  Role: [
    {
      list: 'listInstanceProfilesForRole',
      field: 'InstanceProfiles',
      remove: 'removeRoleFromInstanceProfile',
      key: 'InstanceProfileName',
      shared: { kind: 'InstanceProfile', name: 'InstanceProfileName' },
    },
    { list: 'listRolePolicies', remove: 'deleteRolePolicy', ...INLINE },
    { list: 'listAttachedRolePolicies', remove: 'detachRolePolicy', ...MANAGED },
  ],
};

const SERVICE_CREDENTIALS: Attachment = {
  list: 'listServiceSpecificCredentials',
  field: 'ServiceSpecificCredentials',
  remove: 'deleteServiceSpecificCredential',
  key: 'ServiceSpecificCredentialId',
};

const SERVICE_ROLE_POLLS = 120;

async function strip(
  iam: IamCalls,
  context: CleanupContext,
  owner: object,
  { list, field, remove, key, shared }: Attachment,
): Promise<void> {
  for (const item of await iam.list<string | Record<string, string>>(list, owner, field)) {
    const properties = typeof item === 'string' ? { [key]: item } : item;
    await iam.write(remove, { ...owner, [key]: properties[key] });
    if (shared) context.did('detached', iamObject(shared.kind, properties[shared.name] ?? ''));
  }
}

/** Only its service can delete such a role, and that takes a while. */
async function deleteServiceLinkedRole(iam: IamCalls, name: string, signal: AbortSignal): Promise<void> {
  const task = await iam.write('deleteServiceLinkedRole', { RoleName: name });
  for (let polls = 0; task && polls < SERVICE_ROLE_POLLS; polls++) {
    const { Status: status, Reason: reason } =
      (await iam.read('getServiceLinkedRoleDeletionStatus', { DeletionTaskId: task.DeletionTaskId })) ?? {};
    if (status === 'FAILED')
      throw new Error(
        `Its service refuses to delete it: ${maskAws((reason as { Reason?: string } | undefined)?.Reason ?? 'no reason')}`,
      );
    if (status !== 'IN_PROGRESS' && status !== 'NOT_STARTED') return;
    await sleep(SECOND, undefined, { signal });
  }
}

/** Deletes a user or role, after all that is attached to it. */
export async function deletePrincipal(
  iam: IamCalls,
  context: CleanupContext,
  { kind, name, path }: Principal,
): Promise<void> {
  if (path.startsWith('/aws-service-role/')) return deleteServiceLinkedRole(iam, name, context.signal);
  const owner = { [`${kind}Name`]: name };
  if (kind === 'User') await iam.write('deleteLoginProfile', owner);
  for (const attachment of ATTACHMENTS[kind]) await strip(iam, context, owner, attachment);
  try {
    await iam.write(`delete${kind}`, owner);
  } catch (error) {
    // These are rare and not served everywhere, so they are looked for only when something is still in the way.
    if (kind !== 'User' || !hasCode(error, 'DeleteConflict')) throw error;
    await strip(iam, context, owner, SERVICE_CREDENTIALS);
    await iam.write('deleteUser', owner);
  }
}
