import type { Client } from '@temporalio/client';
import type { Kube } from '../../clients/kubernetes/transport.js';
import type { Config } from '../../model/config/config.js';
import type { Scope } from '../../model/config/watcher.js';
import type { LiveObject } from '../../model/kubernetes/objects.js';
import type { Logger } from '../../workers/logging.js';

/** Something to do about an object. A change of `state` makes it due anew. */
export interface PendingWork {
  state: string;
  at: number;
}

/** A rule, an adoption or an expiration, as the watcher sees it. */
export interface WatchJob {
  name: string;
  scope: Scope;
  /** Annotations that `needOf` reads, besides the product's own. */
  annotations: string[];
  needOf(object: LiveObject): PendingWork | undefined;
  /** Whether `act` takes all that is due in one call, and never runs twice at once. */
  batched: boolean;
  /**
   * Gets objects that were just read again and are still due. It is called again, at growing intervals,
   * for as long as they stay due, so it must be harmless to repeat.
   */
  act(objects: LiveObject[]): Promise<void>;
}

export interface WatchContext {
  kube: Kube;
  config: Config;
  cluster: string;
  /** The watcher's Kubernetes identity, for receipts. */
  user?: string;
  log: Logger;
  /** Unset in a dry run, which writes nothing anywhere. */
  temporal?: { client: Client; flags: string[] };
}
