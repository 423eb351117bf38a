import type { Edge } from '../edge.js';
import type { Cluster, OrderRules } from '../facts.js';
import { betweenKinds } from './statements.js';

type Row = OrderRules['kinds'][number] & Pick<Edge, 'reason' | 'isBroad'> & { name?: RegExp };

/** Only what no object says. Before adding a row, look for a relation that would cover other projects too. */
const KNOWN: readonly Row[] = [
  {
    kind: '*WebhookConfiguration',
    name: /^longhorn-webhook-/,
    needs: '*.longhorn.io',
    reason: 'would deny the deletion of',
  },
  {
    kind: 'Volume.longhorn.io',
    needs: 'EngineImage.longhorn.io',
    sameNamespace: true,
    reason: 'is cleaned up with the binaries of',
  },
  {
    kind: '{pods,{deployment,statefulset,daemonset}s.apps,{job,cronjob}s.batch}',
    needs: 'Installation.operator.tigera.io',
    reason: 'needs the pod network of',
    isBroad: true,
  },
  {
    kind: 'Subscription.operators.coreos.com',
    needs: 'ClusterServiceVersion.operators.coreos.com',
    sameNamespace: true,
    reason: 'would install again',
  },
  {
    kind: '*.cnrm.cloud.google.com',
    needs: 'ConfigConnectorContext.core.cnrm.cloud.google.com',
    sameNamespace: true,
    reason: 'is finalized with the credentials of',
  },
  {
    kind: '*.cnrm.cloud.google.com',
    needs: 'ConfigConnector.core.cnrm.cloud.google.com',
    reason: 'is finalized by the controllers of',
  },
  {
    kind: 'Kafka{Topic,User}.kafka.strimzi.io',
    needs: 'KafkaNodePool.kafka.strimzi.io',
    sameNamespace: true,
    reason: 'is deleted on the brokers of',
  },
];

export function knownProjects(cluster: Cluster): Edge[] {
  return KNOWN.flatMap(({ name, reason, isBroad, ...rule }) =>
    betweenKinds(cluster, rule).map(({ from, to }) => ({
      from: from.filter((one) => name?.test(one.name) ?? true),
      to,
      evidence: isBroad ? 'reference' : 'known-project',
      reason,
      isBroad,
    })),
  );
}
