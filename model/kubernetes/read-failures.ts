import { groupBy, unique } from '../collections.js';
import { listSome } from '../text/text.js';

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
