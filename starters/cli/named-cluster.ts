import { identifyCluster } from '../../clients/kubernetes/identity.js';
import { loadKubeAccess } from '../../clients/kubernetes/kubeconfig.js';
import { connectKube } from '../../clients/kubernetes/transport.js';
import type { Config } from '../../model/config/config.js';
import { UsageError } from '../../model/errors.js';
import type { TemporalFlags } from './options.js';

/** The cluster that the flags name, if they name one. The current context never narrows a command that needs none. */
export async function namedCluster(flags: TemporalFlags, config: Config): Promise<string | undefined> {
  if (flags.clusterId !== undefined) return flags.clusterId;
  if (flags.context === undefined && flags.kubeconfig === undefined) return undefined;
  const access = await loadKubeAccess(flags);
  const id = await identifyCluster(connectKube(access, config.kubernetes.requestsPerSecond), undefined);
  if (id !== undefined) return id;
  throw new UsageError(
    `The context "${access.context}" may not read the namespace kube-system, whose UID names the cluster. Give that UID with --cluster-id.`,
  );
}

/** An ID pasted from another cluster's list must not get a decision that was meant for this one. */
export async function checkNamedCluster(flags: TemporalFlags, config: Config, cluster: string): Promise<void> {
  // The ID says which teardown is meant, and an abort has to work while its cluster is down.
  const named = await namedCluster(flags, config).catch(() => undefined);
  if (named === undefined || named === cluster) return;
  const flag = flags.clusterId ? '--cluster-id' : flags.context ? '--context' : '--kubeconfig';
  throw new UsageError(`The teardown belongs to cluster ${cluster}, and ${flag} names cluster ${named}.`);
}
