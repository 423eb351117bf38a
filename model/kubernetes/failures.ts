import { groupBy, unique } from '../collections.js';
import { listSome } from '../text/text.js';

/** What validation says about one field. */
export interface FieldError {
  field: string;
  message: string;
  immutable: boolean;
}

/** A request that did not succeed. Without a status there was no reply, and a write may or may not have happened. */
export class RequestError extends Error {
  override readonly name = 'RequestError';
  constructor(
    message: string,
    readonly reply: { status?: number; namesObject?: boolean; retryAfterMs?: number; fields?: FieldError[] } = {},
  ) {
    super(message);
  }
}

export type Obstacle =
  'forbidden' | 'unauthorized' | 'webhook-denied' | 'webhook-unreachable' | 'conversion-unreachable' | 'invalid';

export type Failure =
  /** The object does not exist. */
  | { class: 'done' }
  /** The world moved on: read again and decide again. */
  | { class: 'waiting'; because: 'conflict' | 'expired' | 'kind-not-served' }
  | { class: 'throttled'; retryAfterMs: number }
  | { class: 'transient' }
  /** Trying again achieves nothing until someone changes the cluster. */
  | { class: 'permanent'; obstacle: Obstacle };

/** The one place that says what an error means. */
export function classify(error: unknown): Failure {
  if (!(error instanceof RequestError)) return { class: 'transient' };
  const { status, namesObject, retryAfterMs = 1000 } = error.reply;
  if (status === undefined) return { class: 'transient' };
  // Webhooks choose their own status, even 404, so their wording comes first.
  const obstacle = obstacleIn(error.message);
  if (obstacle) return { class: 'permanent', obstacle };
  if (status === 404) return namesObject ? { class: 'done' } : { class: 'waiting', because: 'kind-not-served' };
  if (status === 409) return { class: 'waiting', because: 'conflict' };
  if (status === 410) return { class: 'waiting', because: 'expired' };
  if (status === 429) return { class: 'throttled', retryAfterMs };
  if (status === 401) return { class: 'permanent', obstacle: 'unauthorized' };
  if (status === 403) return { class: 'permanent', obstacle: 'forbidden' };
  return status >= 500 || status === 408 ? { class: 'transient' } : { class: 'permanent', obstacle: 'invalid' };
}

/** Also reads the errors that the namespace controller copies into conditions. */
export function obstacleIn(message: string): Obstacle | undefined {
  if (/admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy '.*' .*denied request/.test(message)) {
    return 'webhook-denied';
  }
  if (message.includes('failed calling webhook')) return 'webhook-unreachable';
  return /conversion webhook for .* failed/.test(message) ? 'conversion-unreachable' : undefined;
}

export function obstacleOf(error: unknown): Obstacle | undefined {
  const failure = classify(error);
  return failure.class === 'permanent' ? failure.obstacle : undefined;
}

/** For `catch`, after a read that the caller can do without. */
export function nullIfForbidden(error: unknown): null {
  if (obstacleOf(error) !== 'forbidden') throw error;
  return null;
}

export function isAccessDenied(error: unknown): boolean {
  const obstacle = obstacleOf(error);
  return obstacle === 'forbidden' || obstacle === 'unauthorized';
}

export function isWaiting(error: unknown, because: Extract<Failure, { class: 'waiting' }>['because']): boolean {
  const failure = classify(error);
  return failure.class === 'waiting' && failure.because === because;
}

/** The server is up and answers with an error, which may be about one object or namespace only. */
export function isServerError(error: unknown): boolean {
  return error instanceof RequestError && error.reply.status !== undefined && classify(error).class === 'transient';
}

/** Something that could not be read. A read failure is never the same as an empty list. */
export interface ReadFailure {
  why: 'forbidden' | 'unavailable' | 'conversion' | 'unserved';
  /** `widgets.example.com`, or the APIService's name when a whole API is unavailable. */
  resource: string;
  verb: 'list' | 'get';
  namespace?: string;
  /** The server's words, for a failed conversion. */
  detail?: string;
}

export interface Unverified {
  what: string;
  why: string;
  namespace?: string;
  resources?: string[];
}

const WHY: Record<ReadFailure['why'], string> = {
  forbidden: 'no permission to read',
  unavailable: 'the API is unavailable',
  conversion: 'the conversion webhook fails',
  unserved: 'the kind is not served, and its CRD may still hold objects',
};

/** One entry per place and reason, naming every resource. */
export function describeReadFailures(readFailures: readonly ReadFailure[]): Unverified[] {
  const groups = groupBy(readFailures, (readFailure) => `${readFailure.why}/${readFailure.namespace ?? ''}`);
  return [...groups.values()].map((group) => {
    const [{ why, namespace }] = group;
    const resources = unique(group.map((readFailure) => readFailure.resource)).sort();
    const place = namespace ? `in namespace ${namespace}` : 'in the cluster';
    return { what: `${listSome(resources, 6)} ${place}`, why: WHY[why], ...(namespace && { namespace }), resources };
  });
}

/** The same, for a search for what still needs the plan's objects. */
export function describeUnsearched(readFailures: readonly ReadFailure[]): Unverified[] {
  return describeReadFailures(readFailures).map((entry) => ({ ...entry, what: `other users, among ${entry.what}` }));
}
