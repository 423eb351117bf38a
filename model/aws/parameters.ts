import { z } from 'zod';
import {
  allowUnverified,
  duration,
  fieldPath,
  labelKey,
  positiveDuration,
  scheduleInterval,
  text,
} from '../config/fields.js';

const ACCOUNT_STATES = ['CLOSED', 'PENDING_CLOSURE', 'SUSPENDED'] as const;

const FAILED_STATES = [
  ...['Failed', 'AccountCreationFailed', 'AccountClientError', 'AuthorizationError'],
  ...['AuthenticationError', 'UnhandledError', 'InternalError'],
];

const roleName = z.string().regex(/^[\w+=,.@/{}-]+$/, 'must be the name of an IAM role');

const fields = z.strictObject({
  accountId: fieldPath.default('spec.awsAccountID').describe('The ID of the AWS account.'),
  byoc: fieldPath.default('spec.byoc').describe('True for an account outside the organization.'),
  manualSts: fieldPath.default('spec.manualSTSMode').describe('True where the operator made nothing in the account.'),
  pool: fieldPath
    .default('spec.accountPool')
    .describe('The name of its pool. Where set, an object without owners is pool-owned.'),
  state: fieldPath.default('status.state').describe('The state that zombies.failedStates is compared with.'),
});

const payers = z.strictObject({
  configMap: text
    .default('aws-account-operator-configmap')
    .describe('The name of the ConfigMap that holds the list. It must exist.'),
  key: text.default('payer-account-ids').describe('The key in its data that holds the account IDs.'),
  namespace: text.default('aws-account-operator').describe("It is read here, and in the object's own namespace."),
});

const zombies = z.strictObject({
  enabled: z.boolean().default(false).describe('Collect them on a Temporal Schedule.'),
  minAge: duration.prefault('25m').describe('Below this age an account may still be in creation.'),
  every: scheduleInterval.prefault('10m').describe('How often the Schedule starts a sweep.'),
  maxPerSweep: z.int().nonnegative().default(20).describe('A sweep that finds more waits for approval.'),
  poolKind: text.default('AccountPool').describe('The kind of owner that makes an account pool-owned.'),
  failedStates: z
    .array(text)
    .default(FAILED_STATES)
    .describe('States that count as a failed creation. An empty state does too.'),
  pauseAnnotation: labelKey
    .default('aws.managed.openshift.com/pause-reconciliation')
    .describe('An object with this annotation, unless it is false, is not collected.'),
  allowUnverified,
});

/** The defaults are the names that openshift/aws-account-operator uses. */
export const awsAccount = z.strictObject({
  type: z.literal('aws-account').describe("Probes an AWS account, and deletes the object's IAM users and roles in it."),
  fields: fields.prefault({}).describe('Where the object keeps each fact.'),
  partition: z
    .enum(['aws', 'aws-us-gov', 'aws-cn'])
    .default('aws')
    .describe('The AWS partition that the accounts are in.'),
  role: roleName
    .default('OrganizationAccountAccessRole')
    .describe('The role to assume in an account of the organization.'),
  byocRole: roleName
    .default('ManagedOpenShift-Support-{id}')
    .describe('The role in a BYOC account. {id} is the value of idLabel.'),
  idLabel: labelKey.default('iamUserId').describe('The label whose value replaces {id} in the name of a role.'),
  tags: z
    .strictObject({
      name: text.default('clusterAccountName').describe("The key of the tag that holds the object's name."),
      namespace: text.default('clusterNamespace').describe("The key of the tag that holds the object's namespace."),
    })
    .prefault({})
    .describe("The IAM tags that hold the object's name and namespace. Only what carries both is deleted."),
  payers: payers.prefault({}).describe('The list of payer accounts, which are never cleaned or released.'),
  releaseOn: z
    .array(z.enum(ACCOUNT_STATES))
    .default([...ACCOUNT_STATES])
    .describe('States in which to release without STS.'),
  recheckEvery: positiveDuration
    .prefault('1h')
    .describe('How often to probe and try once more after the retries have run out.'),
  condition: text.default('AccountClientError').describe('The condition to set when the role cannot be assumed.'),
  releaseByocOnDenial: z
    .boolean()
    .default(false)
    .describe('Release a BYOC account whose role is denied, and end "forced".'),
  zombies: zombies.prefault({}).describe('Pool objects that never got an account.'),
});

export type AwsAccount = z.infer<typeof awsAccount>;

export const awsSettings = z.strictObject({
  requestsPerSecond: z
    .number()
    .positive()
    .default(20)
    .describe('The most STS and IAM requests that one process sends.'),
  probesPerSecond: z
    .number()
    .positive()
    .max(20)
    .default(5)
    .describe('The most Organizations requests that one process sends. AWS allows 20 in all.'),
  concurrency: z.int().positive().default(20).describe('How many accounts one worker cleans at once.'),
});

export type AwsSettings = z.infer<typeof awsSettings>;
