import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { identifyCluster } from '../../clients/kubernetes/identity.js';
import { readExemptLevel } from '../../clients/kubernetes/pin-cluster.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { readPollers } from '../../clients/temporal/teardowns.js';
import { UsageError } from '../../model/errors.js';
import { clusterQueue } from '../../model/execution/ids.js';
import { findStranger, isConfirmed, type Poller } from '../../model/kubernetes/cluster-identity.js';
import { SECOND } from '../../model/text/duration.js';

interface Claimant {
  client: Client;
  kube: Kube;
  clusterId: string;
  /** The value of --cluster-id. */
  given: string | undefined;
}

interface Patience {
  /** Ends the wait for a first worker. */
  signal: AbortSignal;
  warn(message: string): void;
}

const GRANT = 'With the right to get the namespace kube-system, no --cluster-id is needed.';

function strangerError({ kube, clusterId }: Claimant, { name, onTrust }: Poller, mineOnTrust: boolean): UsageError {
  const context = `the context "${kube.access.context}"`;
  if (!onTrust) return new UsageError(`--cluster-id is ${clusterId}, but ${context} leads to another cluster.`);
  const whose = mineOnTrust ? 'Its --cluster-id or this one is wrong' : 'Its --cluster-id is wrong, so stop it';
  return new UsageError(
    `The worker ${name} serves ${clusterId}, and reaches another cluster than ${context}. ${whose}.`,
  );
}

/**
 * Throws unless the workers on this cluster's queue reach this cluster. Any other would find none of a plan's UIDs.
 * An ID that was taken on trust waits for a worker to confirm it. Without `patience` the caller is that worker.
 */
export async function verifyWorkersCluster(claimant: Claimant, patience?: Patience): Promise<void> {
  const { client, kube, clusterId, given } = claimant;
  const taskQueue = clusterQueue(clusterId);
  const onTrust = given !== undefined && (await identifyCluster(kube, undefined)) === undefined;
  if (!onTrust && !patience) return;
  for (let polls = 0; ; polls++) {
    const pollers = await readPollers(client, taskQueue);
    if (!onTrust && !pollers.some((poller) => poller.onTrust)) return;
    const mine = { onTrust, exemptLevel: pollers.length > 0 ? await readExemptLevel(kube) : undefined };
    const stranger = findStranger(mine, pollers);
    if (stranger) throw strangerError(claimant, stranger, onTrust);
    if (isConfirmed(mine, pollers) || !patience) return;

    const unconfirmed = `--cluster-id ${clusterId} cannot be confirmed`;
    if (pollers.length > 0)
      throw new UsageError(`${unconfirmed}: the API server's priority headers do not arrive. ${GRANT}`);
    if (patience.signal.aborted)
      throw new UsageError(`${unconfirmed}, since no worker polls ${taskQueue}. Nothing was started.`);
    if (polls === 0)
      patience.warn(`No worker polls ${taskQueue}. Nothing starts until one confirms that --cluster-id is right.`);
    await sleep(SECOND, undefined, { signal: patience.signal }).catch(() => undefined);
  }
}
