import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { readDiscovery } from '../../activities/kubernetes/discovery.js';
import { createReader, lookUp } from '../../activities/kubernetes/reader.js';
import { readUserName } from '../../clients/kubernetes/access-review.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { readInput } from '../../clients/temporal/inputs.js';
import { readRecord } from '../../clients/temporal/records.js';
import { subjectOf } from '../../model/diagnosis/blockers.js';
import type { Answer, DecisionInput } from '../../model/execution/decisions.js';
import type { TeardownRequest } from '../../model/execution/protocol.js';
import { declaredType } from '../../model/kubernetes/discovery.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import { isAskedFor } from '../../model/plan/plan.js';
import type { Entry } from '../../model/report/record-entries.js';
import type { DecisionName } from '../../model/report/decision-record.js';
import type { Report } from '../../model/report/report.js';
import { SECOND } from '../../model/text/duration.js';
import { asDeleted, checkVerb } from './rights.js';

async function readPending(client: Client, kube: Kube, report: Report): Promise<(ObjectIdentity & Entry)[]> {
  const [{ objects }, discovery] = await Promise.all([readRecord(client, report), readDiscovery(kube)]);
  return objects.flatMap((entry) => {
    const type = entry.fate === 'pending' && declaredType(discovery, entry.apiVersion, entry.kind);
    return type ? { ...entry, type } : [];
  });
}

/** Those that have one of these finalizers now. What the caller cannot read may have one. */
async function holding(
  kube: Kube,
  objects: readonly ObjectIdentity[],
  finalizers: readonly string[],
): Promise<ObjectIdentity[]> {
  if (objects.length === 0 || finalizers.length === 0) return [];
  const { found, unknown } = await lookUp(createReader(kube), await readDiscovery(kube), objects);
  const uids = new Set(objects.map(({ uid }) => uid));
  const held = found.filter((one) => uids.has(one.uid) && one.finalizers.some((name) => finalizers.includes(name)));
  return [...held, ...unknown.map(({ wanted }) => wanted)];
}

/** Whoever lets an open teardown go on has to be allowed what `delete` would ask of them. */
export async function checkMayContinue(
  client: Client,
  kube: Kube,
  report: Report,
  releases: readonly string[] = [],
): Promise<Refusal[]> {
  const pending = await readPending(client, kube, report);
  const asked = pending.filter(isAskedFor);
  // Where no plan names targets, as in a cleanup or a sweep, all that is pending is the subject.
  const subjects = asked.length > 0 ? asked : pending;
  const mirrors = (await readInput<Partial<TeardownRequest>>(client, report.id))?.plan?.lanes;
  const blocked = report.blockers.filter(({ finalizer = '' }) => releases.includes(finalizer)).map(subjectOf);
  const held = [...blocked, ...(await holding(kube, pending, releases))];
  const deleted = subjects.map((object) => asDeleted(object, mirrors));
  return [...(await checkVerb(kube, 'delete', deleted)), ...(await checkVerb(kube, 'patch', held))];
}

async function checkDecisionRights(
  client: Client,
  kube: Kube,
  report: Report,
  name: DecisionName,
  { finalizer, uid, podUid }: DecisionInput,
): Promise<Refusal[]> {
  if (name === 'retry' || name === 'abort') return [];
  if (name !== 'release') {
    // A skipped cleanup lets go of the finalizer that it ran behind.
    const isCleanup = name === 'skip' && report.id.startsWith('cleanup-');
    const held = isCleanup ? (await readPending(client, kube, report)).filter(({ via }) => !via) : [];
    return [...(await checkMayContinue(client, kube, report)), ...(await checkVerb(kube, 'patch', held))];
  }
  const named = report.blockers.filter(({ object }) => object.uid === (uid ?? podUid ?? object.uid));
  if (podUid !== undefined) return checkVerb(kube, 'delete', named.map(subjectOf));
  const objects = named.filter((blocker) => blocker.finalizer === finalizer).map(subjectOf);
  // It also reaches the objects that the report had no room for, which may be of any kind.
  const unlisted = uid !== undefined || report.moreBlockers === 0 ? [] : await readPending(client, kube, report);
  return checkVerb(kube, 'patch', [...objects, ...(await holding(kube, unlisted, [finalizer ?? '']))]);
}

/** An abort has to work while its cluster is down. */
export const IDENTITY_WAIT_MS = 2 * SECOND;

/**
 * The worker acts with its own rights, so a decision must not get more done than its sender could do alone. Returns the
 * input with the sender's identity, or a rejection. `kube` is set if it leads to the teardown's cluster.
 */
export async function vetDecision(
  client: Client,
  kube: Kube | undefined,
  report: Report,
  name: DecisionName,
  input: DecisionInput,
): Promise<DecisionInput | Answer> {
  const [refusal] = kube ? await checkDecisionRights(client, kube, report, name, input) : [];
  if (refusal) return { accepted: false, message: `${refusal.message}.` };
  const patience = name === 'abort' ? [sleep(IDENTITY_WAIT_MS, undefined, { ref: false })] : [];
  return { ...input, user: kube && (await Promise.race([readUserName(kube), ...patience])) };
}
