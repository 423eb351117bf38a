import { toSpec } from '../../dist/clients/kubernetes/specs.js';
import { quoteStatus } from '../../dist/model/diagnosis/conditions.js';
import { attributeDriver } from '../../dist/model/diagnosis/drivers.js';
import { kindsMeant } from '../../dist/model/diagnosis/references.js';
import { TYPES } from '../../dist/model/kubernetes/kinds.js';

const custom = (kind, group) => ({ group, version: 'v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: false });
const BUCKET = custom('Bucket', 's3.aws.upbound.io');
const SERVED = [
  ...Object.values(TYPES),
  ...[BUCKET, custom('Project', 'cloud.gcp.upbound.io'), custom('Image', 'caching.knative.dev')],
  ...[custom('ProviderConfig', 'aws.upbound.io'), custom('ProviderConfig', 'gcp.upbound.io')],
];

test.each([
  [{ providerConfigRef: { name: 'default' } }, ['ProviderConfig.aws.upbound.io']],
  [{ passwordSecretRef: { name: 'db', key: 'password' } }, ['Secret.']],
  [{ secretName: 'db' }, ['Secret.']],
  [{ target: { kind: 'Deployment', name: 'web' } }, ['Deployment.apps']],
  [{ secret: 'hunter2', project: 'acme', bucketName: 'logs', roleName: 'admin', imageRef: 'nginx' }, []],
  [{ secretRef: 'arn:aws:secretsmanager:db', forProvider: { secretName: 'db' } }, []],
  [{ writeConnectionSecretToRef: { name: 'output' } }, []],
])('%j can have lost only %j', (spec, expected) => {
  const { references } = toSpec(BUCKET, { metadata: {}, spec }, () => true);
  const kinds = references.flatMap((reference) => kindsMeant(BUCKET, reference, SERVED));
  expect(kinds.map(({ kind, group }) => `${kind}.${group}`)).toEqual(expected);
});

test.each([
  [{ conditions: [{ type: 'Synced', status: 'False', message: 'no' }] }, ['Condition Synced=False: no']],
  [{ conditions: [{ type: 'Stalled', status: 'True', message: 'no' }] }, ['Condition Stalled=True: no']],
  [{ conditions: [{ type: 'Stalled', status: 'False', message: 'fine' }] }, []],
  [{ conditions: [{ type: 'Installed', status: 'True', message: 'fine' }] }, []],
  [{ conditions: { odd: true }, error: 7, message: 'no' }, ['Its status says: no']],
  [{ conditions: [null, 'text', { message: {} }] }, []],
  ['Ready', []],
])('the status %j is quoted as %j', (status, expected) => {
  expect(quoteStatus({ status })).toEqual(expected);
});

test.each([
  ['ebs.csi.aws.com', true, { state: 'running', confidence: 'likely' }],
  ['efs.csi.aws.com', true, { confidence: 'possible' }],
  ['granite.csi.test', true, { state: 'unknown' }],
  ['granite.csi.test', false, { state: 'unknown' }],
])('beside a provisioner for EBS, that of %s (all read: %s) is %j', (driver, complete, expected) => {
  const account = { namespace: 'storage', name: 'ebs' };
  const workload = { type: TYPES.deployment, ...account, uid: 'u', serviceAccount: 'ebs', wanted: 1, ready: 1 };
  const controllers = {
    workloads: [{ ...workload, aliases: ['aws-ebs-csi-driver'] }],
    grants: [{ account, groups: [''], resources: ['persistentvolumes'] }],
  };
  expect(attributeDriver(driver, 'provisioner', controllers, complete).guess).toMatchObject(expected);
});
