/** How well a process knows which cluster it reaches. */
export interface ClusterIdentity {
  /** It may not read kube-system, so its cluster ID is only what it was told. */
  onTrust: boolean;
  /** Equal for all who reach the same cluster, whatever their rights. A proxy may hide it. */
  landmark?: string;
}

export interface Poller extends ClusterIdentity {
  name: string;
}

/** Temporal shows a worker's identity to everyone who may use its queue. */
export function workerIdentity({ name, landmark, onTrust }: Poller): string {
  return [name, landmark && `landmark=${landmark}`, onTrust && 'on-trust'].filter(Boolean).join(' ');
}

export function parseIdentity(identity: string): Poller {
  const [name = '', ...words] = identity.split(' ');
  const landmark = words.find((word) => word.startsWith('landmark='))?.slice('landmark='.length);
  return { name, landmark, onTrust: words.includes('on-trust') };
}

/** A worker that reaches another cluster under the same ID. Two that have both read the ID need no landmark. */
export function findStranger(mine: ClusterIdentity, pollers: readonly Poller[]): Poller | undefined {
  return pollers.find(
    ({ onTrust, landmark }) =>
      (onTrust || mine.onTrust) && landmark !== undefined && mine.landmark !== undefined && landmark !== mine.landmark,
  );
}

/** An ID that was taken on trust holds once a worker with that ID is seen to reach the same cluster. */
export function isConfirmed({ onTrust, landmark }: ClusterIdentity, pollers: readonly Poller[]): boolean {
  return !onTrust || (landmark !== undefined && pollers.some((poller) => poller.landmark === landmark));
}
