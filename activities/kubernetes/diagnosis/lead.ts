import type { Finding } from '../../../model/diagnosis/blockers.js';
import type { LiveObject } from '../../../model/kubernetes/objects.js';
import type { ReadFailure } from '../../../model/kubernetes/read-failures.js';

/** The objects through which the search came here, outermost first. */
export type WaitChain = readonly LiveObject[];

/** Carries the search on into the objects that one is waiting for. */
export type Descend = (objects: readonly LiveObject[]) => Promise<Finding[]>;

/** Where one of Kubernetes' own finalizers leads. */
export interface Lead {
  findings: Finding[];
  awaited: readonly LiveObject[];
  /** What could not be read, and may hold more to wait for. */
  readFailures: readonly ReadFailure[];
  evidence?: string[];
}
