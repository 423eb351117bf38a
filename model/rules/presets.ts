import { z } from 'zod';
import { awsAccount } from '../aws/parameters.js';
import { UNDERSTACK_FLAVORS, understackOverrides } from '../openstack/settings.js';
import { DEFAULT_THRESHOLD, thresholdSchema } from '../prune/settings.js';
import { namespaceBinding, policyAttachment, type Cleanup } from './cleanups.js';

/** A preset is only a rule with one operator's names filled in. Its rights are those of its cleanup. */
export interface Preset {
  description: string;
  /** What `with` may replace in the cleanup. */
  parameters: z.ZodObject;
  /** Defaults in place of the usual ones. */
  retry?: { attempts: number; interval: string; maxInterval: string };
  kinds: string[];
  finalizer: string;
  onExhausted: 'hold' | 'release';
  cleanup: Cleanup;
}

const vitistack = (names: string[]): string[] => names.map((name) => `securitypolicies.vitistack.io/${name}`);

export const PRESETS = {
  'aws-account-operator': {
    description: 'The rule for the Accounts of aws-account-operator.',
    parameters: awsAccount.omit({ type: true }),
    // The operator's own schedule: again after 30, 60 and 90 seconds.
    retry: { attempts: 4, interval: '30s', maxInterval: '90s' },
    kinds: ['accounts.aws.managed.openshift.io'],
    finalizer: 'finalizer.aws.managed.openshift.io',
    onExhausted: 'hold',
    cleanup: awsAccount.parse({ type: 'aws-account' }),
  },
  'vitistack-security-policy': {
    description: 'The rule for routes and gateways with a Vitistack security policy.',
    parameters: policyAttachment.schema.omit({ type: true }).partial(),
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
  },
  'k3k-policy': {
    description: "The rule for k3k's virtual cluster policies.",
    parameters: namespaceBinding.schema.omit({ type: true }).partial(),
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
  },
  'understack-router-flavors': {
    description: "The rule for UnderStack's router flavors.",
    parameters: z.strictObject({
      provider: understackOverrides.optional().describe("Replaces parameters of the preset's provider."),
      threshold: thresholdSchema,
    }),
    kinds: [UNDERSTACK_FLAVORS.kind],
    finalizer: 'openstack-sync.understack.rackspace.net/finalizer',
    onExhausted: 'hold',
    cleanup: { type: 'prune', provider: UNDERSTACK_FLAVORS, threshold: DEFAULT_THRESHOLD },
  },
} satisfies Record<string, Preset>;
