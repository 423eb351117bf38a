import { readDiscovery } from '../../activities/kubernetes/discovery.js';
import type { KubeOptions } from '../../clients/kubernetes/context.js';
import { identifyCluster } from '../../clients/kubernetes/identity.js';
import { loadKubeAccess } from '../../clients/kubernetes/kubeconfig.js';
import { connectKube, type Kube } from '../../clients/kubernetes/transport.js';
import type { Config } from '../../model/config/config.js';
import { messageOf, UsageError } from '../../model/errors.js';
import { isClusterId } from '../../model/execution/ids.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { isAccessDenied } from '../../model/kubernetes/failures.js';
import { loadConfig } from '../input/config.js';

export interface ClusterFlags extends Omit<KubeOptions, 'serviceAccountDirectory'> {
  config?: string;
}

export interface Cluster {
  kube: Kube;
  discovery: Discovery;
  config: Config;
}

export function configPath({ config }: ClusterFlags): string | undefined {
  return config ?? (process.env.TEARDOWN_CONFIG || undefined);
}

export function readConfig(flags: ClusterFlags): Promise<Config> {
  return loadConfig(configPath(flags));
}

export async function openCluster(flags: ClusterFlags, config: Config): Promise<Cluster> {
  const access = await loadKubeAccess(flags);
  const kube = connectKube(access, config.kubernetes.requestsPerSecond);
  try {
    return { kube, config, discovery: await readDiscovery(kube) };
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const trouble = isAccessDenied(error) ? 'does not accept its credentials' : 'cannot be reached';
    throw new UsageError(
      `The cluster of context "${access.context}" (${access.server}) ${trouble}. ${messageOf(error)}`,
    );
  }
}

export async function clusterIdOf(kube: Kube, given: string | undefined, isLocal: boolean): Promise<string> {
  if (given !== undefined && !isClusterId(given))
    throw new UsageError('--cluster-id must be the UID of the namespace kube-system.');
  const id = await identifyCluster(kube, given);
  if (id !== undefined) return id;
  if (isLocal) return localClusterId(kube);
  throw new UsageError(
    'You may not read the namespace kube-system, whose UID names the cluster. Give that UID with --cluster-id, or use --local.',
  );
}

/** Good enough where the same kubeconfig both starts a teardown and runs it. */
export function localClusterId(kube: Kube): string {
  return `local-${kube.access.fingerprint}`;
}

function impersonationFlags({ as, asGroup = [] }: ClusterFlags): string[] {
  return [...(as ? ['--as', as] : []), ...asGroup.flatMap((group) => ['--as-group', group])];
}

/** The flags that make a suggested command reach the same cluster, as the same user. */
export function clusterFlags(flags: ClusterFlags): string[] {
  const { kubeconfig, context } = flags;
  return [
    ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
    ...(context ? ['--context', context] : []),
    ...impersonationFlags(flags),
  ];
}

/** Without the config, a suggested teardown would run without its guards. */
export function ownFlags(given: ClusterFlags): string[] {
  return [...clusterFlags(given), ...(given.config ? ['--config', given.config] : [])];
}
