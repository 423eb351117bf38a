import type { RawObject } from '../../../clients/kubernetes/raw.js';
import { maskAws } from '../../../model/aws/account.js';
import { groupBy, uniqueBy } from '../../../model/collections.js';
import { is, TYPES } from '../../../model/kubernetes/kinds.js';
import type { ObjectIdentity } from '../../../model/kubernetes/objects.js';
import { MINUTE } from '../../../model/text/duration.js';
import type { Inspector } from './inspector.js';

interface RawEvent extends RawObject {
  involvedObject: { kind?: string; name?: string; uid?: string };
  type?: string;
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  series?: { lastObservedTime?: string };
  source?: { component?: string };
  reportingComponent?: string;
}

export interface SeenEvent {
  /** The UID that had the name at the time. */
  uid: string;
  source: string;
  reason: string;
  warning: boolean;
  at: number;
  message: string;
}

const RECENT_MS = 20 * MINUTE;

function timeOf(event: RawEvent): number {
  return Date.parse(event.series?.lastObservedTime ?? event.lastTimestamp ?? event.metadata.creationTimestamp);
}

export function describeEvent({ reason, source, message }: SeenEvent): string {
  return `Event ${reason} from ${source || 'an unnamed source'}: ${message}`;
}

/** The latest warning for each reason. */
export async function warningsAbout(inspector: Inspector, object: ObjectIdentity): Promise<SeenEvent[]> {
  const warnings = (await eventsAbout(inspector, object)).filter(({ warning, uid }) => warning && uid === object.uid);
  return uniqueBy(warnings, ({ reason }) => reason).slice(0, 2);
}

/** Recent Events about whatever has had this object's name, newest first. */
export async function eventsAbout(inspector: Inspector, object: ObjectIdentity): Promise<SeenEvent[]> {
  const namespace = object.namespace ?? 'default';
  const byName = await inspector.once(`events/${namespace}`, async () => {
    const { items } = await inspector.list<RawEvent>({ type: TYPES.event }, namespace);
    const recent = items
      .filter((event) => inspector.now - timeOf(event) < RECENT_MS)
      .sort((a, b) => timeOf(b) - timeOf(a));
    return groupBy(recent, ({ involvedObject: { kind = '', name = '' } }) => `${kind}/${name}`);
  });
  return (byName.get(`${object.type.kind}/${object.name}`) ?? []).map((event) => ({
    uid: event.involvedObject.uid ?? '',
    source: event.source?.component ?? event.reportingComponent ?? '',
    reason: event.reason ?? '',
    warning: event.type === 'Warning',
    at: timeOf(event),
    // A controller's complaint about a Secret may quote it.
    message: is(object, TYPES.secret) ? '(withheld for a Secret)' : maskAws(event.message ?? ''),
  }));
}
