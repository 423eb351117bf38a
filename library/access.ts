import type { Client } from '@temporalio/client';
import { identifyCluster } from '../clients/kubernetes/identity.js';
import { pinCluster } from '../clients/kubernetes/pin-cluster.js';
import { UsageError } from '../model/errors.js';
import { openCluster, readConfig, type Cluster } from '../starters/requests/cluster.js';
import type { ConnectOptions } from './types.js';

export interface Access {
  client: Client;
  cluster: Cluster;
  clusterId: string;
  /** Aborted once the URL has led to another cluster. */
  moved: AbortSignal;
}

export async function openAccess({ client, config, kubeconfig, context, ...unknown }: ConnectOptions): Promise<Access> {
  // A misspelt "context" would reach the wrong cluster, and a misspelt "config" would drop its guards.
  const [stray] = Object.keys(unknown);
  if (stray !== undefined)
    throw new UsageError(`There is no option "${stray}". The options are client, config, kubeconfig and context.`);
  if (!(client as Client | undefined)?.workflow)
    throw new UsageError('"client" must be a Client of @temporalio/client.');
  const cluster = await openCluster({ kubeconfig, context }, await readConfig({ config }));
  try {
    const { kube, moved } = await pinCluster(cluster.kube);
    const clusterId = await identifyCluster(kube, undefined);
    if (clusterId !== undefined) return { client, cluster: { ...cluster, kube }, clusterId, moved };
    throw new UsageError('The library needs the right to get the namespace kube-system, whose UID names the cluster.');
  } catch (error) {
    cluster.kube.access.close();
    throw error;
  }
}
