import { awsAccount } from '../aws/parameters.js';
import { UNDERSTACK_FLAVORS } from '../openstack/settings.js';
import { DEFAULT_THRESHOLD } from '../prune/settings.js';
import type { Cleanup, CleanupOf } from './cleanups.js';

/** A preset is only a rule with one operator's names filled in. */
interface Preset<Type extends Cleanup['type']> {
  kinds: string[];
  finalizer: string;
  onExhausted: 'hold' | 'release';
  cleanup: CleanupOf<Type>;
}

const vitistack = (names: string[]): string[] => names.map((name) => `securitypolicies.vitistack.io/${name}`);

const securityPolicy: Preset<'policy-attachment'> = {
  kinds: ['httproutes', 'grpcroutes', 'gateways'].map((plural) => `${plural}.gateway.networking.k8s.io`),
  finalizer: 'securitypolicies.vitistack.io/finalizer',
  onExhausted: 'hold',
  cleanup: {
    type: 'policy-attachment',
    policyKind: 'securitypolicies.gateway.envoyproxy.io',
    // Earlier releases of the operator used the bare name.
    ownNames: ['{kind}-{name}', '{name}'],
    optInAnnotations: vitistack(['default-action', 'lists', 'addresses']),
    operatorAnnotations: vitistack(['last-updated', 'managed-by', 'gateway']),
  },
};

const k3kPolicy: Preset<'namespace-binding'> = {
  kinds: ['virtualclusterpolicies.k3k.io'],
  finalizer: 'policy.k3k.io/finalizer',
  // The operator's own cleanup is best effort too.
  onExhausted: 'release',
  cleanup: {
    type: 'namespace-binding',
    label: 'policy.k3k.io/policy-name',
    condition: { type: 'Ready', reason: 'Terminating' },
    clearStatus: { kind: 'clusters.k3k.io', field: 'policy' },
    derivedLabels: {
      from: 'spec.podSecurityAdmissionLevel',
      labels: ['enforce', 'enforce-version', 'warn', 'warn-version'].map(
        (name) => `pod-security.kubernetes.io/${name}`,
      ),
    },
  },
};

const awsAccountOperator: Preset<'aws-account'> = {
  kinds: ['accounts.aws.managed.openshift.io'],
  finalizer: 'finalizer.aws.managed.openshift.io',
  onExhausted: 'hold',
  cleanup: awsAccount.parse({ type: 'aws-account' }),
};

const routerFlavors: Preset<'prune'> = {
  kinds: [UNDERSTACK_FLAVORS.kind],
  finalizer: 'openstack-sync.understack.rackspace.net/finalizer',
  onExhausted: 'hold',
  cleanup: { type: 'prune', provider: UNDERSTACK_FLAVORS, threshold: DEFAULT_THRESHOLD },
};

export const PRESETS = {
  'vitistack-security-policy': securityPolicy,
  'k3k-policy': k3kPolicy,
  'aws-account-operator': awsAccountOperator,
  'understack-router-flavors': routerFlavors,
};
