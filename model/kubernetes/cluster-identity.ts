/** How well a process knows which cluster it reaches. */
export interface ClusterIdentity {
  /** It may not read kube-system, so its cluster ID is only what it was told. */
  onTrust: boolean;
  /** The UID of the priority level `exempt`: equal for all who reach the cluster, whatever their rights. A proxy may hide it. */
  exemptLevel?: string;
}

export interface Poller extends ClusterIdentity {
  name: string;
}

/** Temporal shows a worker's identity to everyone who may use its queue. Other releases read `landmark=` too. */
export function workerIdentity({ name, exemptLevel, onTrust }: Poller): string {
  return [name, exemptLevel && `landmark=${exemptLevel}`, onTrust && 'on-trust'].filter(Boolean).join(' ');
}

export function parseIdentity(identity: string): Poller {
  const [name = '', ...words] = identity.split(' ');
  const exemptLevel = words.find((word) => word.startsWith('landmark='))?.slice('landmark='.length);
  return { name, exemptLevel, onTrust: words.includes('on-trust') };
}

/** A worker that reaches another cluster under the same ID. Two that have both read the ID need no other proof. */
export function findStranger(mine: ClusterIdentity, pollers: readonly Poller[]): Poller | undefined {
  return pollers.find(
    ({ onTrust, exemptLevel }) =>
      (onTrust || mine.onTrust) &&
      exemptLevel !== undefined &&
      mine.exemptLevel !== undefined &&
      exemptLevel !== mine.exemptLevel,
  );
}

/** An ID that was taken on trust holds once a worker with that ID is seen to reach the same cluster. */
export function isConfirmed({ onTrust, exemptLevel }: ClusterIdentity, pollers: readonly Poller[]): boolean {
  return !onTrust || (exemptLevel !== undefined && pollers.some((poller) => poller.exemptLevel === exemptLevel));
}
