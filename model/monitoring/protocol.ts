export const NOTIFY_WORKFLOW = 'notify';

const LONGEST_ID = 255;

/** Calls to the webhook have slots of their own, so that a webhook that hangs never holds up a deletion. */
export function notifyQueue(taskQueue: string): string {
  return `${taskQueue}:notify`;
}

export function notifyId(key: string, teardownId: string): string {
  return `${NOTIFY_WORKFLOW}:${key}:${teardownId}`.slice(0, LONGEST_ID);
}

export interface DeliveryRetry {
  initialInterval: number;
  maximumInterval: number;
  maximumAttempts: number;
}

/** About two hours in all. */
export const DELIVERY_RETRY: DeliveryRetry = { initialInterval: 2_000, maximumInterval: 600_000, maximumAttempts: 20 };
