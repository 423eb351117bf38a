import { groupBy, uniqueByUid } from '../collections.js';
import type { ObjectRef, ObjectIdentity } from '../kubernetes/objects.js';

export const CAUSES = [
  'finalizer-pending',
  'webhook-unreachable',
  'webhook-denied',
  'conversion-unreachable',
  'api-unavailable',
  'volume-in-use',
  'volume-unreclaimed',
  'node-unreachable',
  'ownership-cycle',
  'recreated',
  'forbidden',
  'protected',
  'cleanup-failing',
  'approval-needed',
  'manifest-rejected',
  'not-ready',
  'hook-failed',
  'stalled',
] as const;

export type Cause = (typeof CAUSES)[number];

export interface ControllerGuess {
  state: 'running' | 'failing' | 'gone' | 'unknown';
  confidence: 'certain' | 'likely' | 'possible' | 'unknown';
  name?: string;
  workload?: ObjectRef;
}

/** A command to suggest, as words, and what running it could cost. */
export interface Remedy {
  words: string[];
  risk: string;
  /** It reaches beyond what is blocked, so it is suggested after every other way out. */
  drastic?: boolean;
}

export const READ_ONLY = 'Changes nothing.';

interface Diagnosis {
  cause: Cause;
  finalizer?: string;
  message: string;
  evidence: string[];
  controller?: ControllerGuess;
  /** Other objects that the message names, such as the webhook configuration to repair. */
  related?: ObjectRef[];
  /** What removing the finalizer, or force-deleting the pod, could cost. Unset where no release applies. */
  mayLeak?: string;
}

/** What diagnosis finds, before anyone says how it will be shown. */
export interface Finding extends Diagnosis {
  subject: ObjectIdentity;
  /** The same for all findings that one repair would clear. */
  root: string;
  remedies: Remedy[];
  /** Evidence that holds for this subject alone, where the rest is shared by all with the same root. */
  particulars?: string[];
  /** The objects whose deletion waits on the subject. */
  holdsUp: ObjectIdentity[];
  /** The arrivals that an `approve` with this digest lets go. */
  approval?: { plan: string; uids: string[] };
}

export interface Blocker extends Diagnosis {
  object: ObjectRef;
  /** The object's resource, such as `widgets`. */
  resource: string;
  /** Commands that can be pasted, safest first. */
  next: string[];
  /** For each command in `next`, what it could cost. */
  risks: string[];
  /** The namespaces that it holds up. */
  namespaces: string[];
  /** When a teardown first reported it. */
  since?: string;
  /** The digest that `approve` takes, where that is not the plan's own. */
  plan?: string;
}

export function blockerKey({ cause, object, finalizer = '' }: Blocker): string {
  return `${cause}/${object.uid}/${object.name}/${finalizer}`;
}

export function subjectOf({ object, resource }: Blocker): ObjectIdentity {
  const [version = '', group = ''] = object.apiVersion.split('/').reverse();
  const { kind, namespace, name, uid } = object;
  return { type: { group, version, kind, plural: resource, namespaced: !!namespace }, namespace, name, uid };
}

/** Stands in for an object where the teardown as a whole is held up. */
export const WHOLE_TEARDOWN = { apiVersion: 'durable-teardown.dev/v1', kind: 'Teardown', uid: '' } as const;

/** Stands in for an object where one lane is held up, and the others go on. */
export const ONE_LANE = { ...WHOLE_TEARDOWN, kind: 'Scope' } as const;

/** A stand-in names nothing that could be left behind. */
export function isSkippable({ object }: Pick<Blocker, 'object'>): boolean {
  return object.apiVersion !== WHOLE_TEARDOWN.apiVersion;
}

export function holdsEverything(blocker: Blocker): boolean {
  return !isSkippable(blocker) && blocker.object.kind === WHOLE_TEARDOWN.kind;
}

export function findingKey({ cause, subject, finalizer = '', root }: Finding): string {
  return `${cause}/${subject.uid}/${finalizer}/${root}`;
}

/** One finding per cause and subject, however many chains led to it. */
export function mergeFindings(findings: readonly Finding[]): Finding[] {
  return [...groupBy(findings, findingKey).values()].map((same) => ({
    ...same[0],
    holdsUp: uniqueByUid(same.flatMap(({ holdsUp }) => holdsUp)),
  }));
}
