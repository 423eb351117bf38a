export const OPERATOR = 'aws-account-operator';
export const ACCOUNT_FINALIZER = 'finalizer.aws.managed.openshift.io';

/** An account object as the operator makes it. */
export const account = (namespace, name, spec, meta) => ({
  apiVersion: 'aws.managed.openshift.io/v1alpha1',
  kind: 'Account',
  metadata: { namespace, name, finalizers: [ACCOUNT_FINALIZER], labels: { iamUserId: 'abc123' }, ...meta },
  spec: { awsAccountID: '', iamUserSecret: '', ...spec },
});

export const payerList = (namespace, ids = '') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace, name: 'aws-account-operator-configmap' },
  data: { 'payer-account-ids': ids },
});

export const tagsFor = (name, namespace = OPERATOR) => [
  { Key: 'team', Value: 'a' },
  { Key: 'cost-centre', Value: 'b' },
  { Key: 'clusterAccountName', Value: name },
  { Key: 'clusterNamespace', Value: namespace },
];
