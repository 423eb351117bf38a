import type { Leftover } from '../report/report.js';

/**
 * What a prune needs to know about one kind of system. A provider only reads and deletes: the union of the desired
 * sets, the empty-source rule, thresholds, approval, rechecks and receipts are the workflow's, and the same for all.
 *
 * Everything that a provider returns, and the message of every error that it throws, may be stored in Temporal's
 * history. None of it may hold a secret.
 */
export interface PruneProvider<Owned extends Resource = Resource> {
  /**
   * All that is desired, by every group, read afresh. It is called for the plan, and again before each delete.
   * It must throw if any part cannot be read or understood, which stops the prune. It must not need a group's own
   * credentials, since a group whose credentials fail still protects what it desires.
   */
  desired(): Promise<Desire[]>;

  /**
   * What carries the ownership marker, as one group's credentials see it now. It must throw rather than return part
   * of a list. That fails this group, and the others go on.
   *
   * Just before a delete it is called again with `only`, and may then leave out everything else.
   */
  listOwned(group: string, only?: Owned): Promise<Listing<Owned>>;

  /** What uses the resource now, such as "router edge-1 uses it". It is then reported and kept. */
  inUse(group: string, resource: Owned, going: readonly Owned[]): Promise<string | undefined>;

  /**
   * Deletes exactly this ID. It may be called again after a lost reply. It must throw unless the resource is known to
   * be gone or in use: the next group that sees it then tries. "Not found" may only mean "not yours to delete".
   */
  delete(group: string, resource: Owned): Promise<Deletion>;
}

/** What one source wants to exist: a directory of manifests, say, or one custom resource. */
export interface Desire {
  /** Names a set of credentials, such as "shop/clouds:prod". People read it, and `listOwned` is called with it. */
  group: string;
  /** Each protects every resource that has it among its `keys`, whichever group sees that resource. */
  keys: string[];
  /** The Kubernetes object that it was read from. A rule's cleanup finds its own object by this. */
  uid?: string;
  /** That object is being deleted. It protects nothing, and its keys say which resources were its own. */
  leaving?: boolean;
}

export interface Listing<Owned extends Resource = Resource> {
  resources: Owned[];
  /** Names the cloud or cluster that answered. It must be equal for groups that reach the same one. */
  realm: string;
  /**
   * Why these credentials may not see all that exists. What they do see can still be pruned, but the listing proves
   * nothing absent, so no finalizer is released on its word.
   */
  doubt?: string;
  /** What looks owned and is not, and why. It is only shown. */
  ignored?: Leftover[];
}

/** Plain JSON. A provider may add fields of its own, and gets them back. */
export interface Resource {
  /** With `kind` and `name`, how reports show it: "neutron/v2.0", "Flavor", "gold". */
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  /** Never reused. Groups that list the same UID see the same resource, and it is deleted once. */
  uid: string;
  /**
   * It is desired if any of these is, and it is a leaving object's own if that object has any of these. A part can
   * list the keys of what it is attached to, and so stays and goes with them.
   */
  keys: string[];
  /**
   * Lower stages go first. The default is 0. For a preview, `inUse` gets the resources of earlier stages as `going`,
   * and should not count their use. Before a delete, `going` is empty.
   */
  stage?: number;
  /** Others may rightly use it too, so its being in use does not hold a leaving object's finalizer. */
  shared?: boolean;
}

export type Deletion = { status: 'gone' } | { status: 'in-use'; why: string };

/** What one run may do. */
export interface Mandate {
  allowEmpty?: boolean;
  /** The object whose deletion started the prune. */
  trigger?: { uid: string; own?: OwnResources };
}

/** A leaving object's resources, by UID, as seen so far. Deleting one can erase the link to another. */
export type OwnResources = Record<string, { keys: string[]; deleted?: boolean }>;
