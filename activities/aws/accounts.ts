import pLimit from 'p-limit';
import type { Gateway } from '../../clients/aws/gateway.js';
import type { Probe } from '../../clients/aws/organizations.js';
import { toLive, type RawObject, type RawWithData } from '../../clients/kubernetes/raw.js';
import { getRaw } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { isAccountId, maskAws, parsePayers, readAccount, type Account } from '../../model/aws/account.js';
import type { AwsAccount } from '../../model/aws/parameters.js';
import { isAccountRule, type AccountRule } from '../../model/aws/sweep.js';
import { unique } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { obstacleOf } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { describe, type LiveObject, type ObjectIdentity, type ResourceType } from '../../model/kubernetes/objects.js';
import { PAYER_MARK } from '../../model/rules/marks.js';
import type { Rule } from '../../model/rules/rule.js';
import { MINUTE } from '../../model/text/duration.js';
import { readPinned, UnservedKindError } from '../kubernetes/discovery.js';
import { CONCURRENCY } from '../kubernetes/batch.js';

const PROBE_MS = MINUTE;

export function toAccount(parameters: AwsAccount, type: ResourceType, raw: RawObject): Account {
  return readAccount(parameters, toLive(type, raw, [parameters.zombies.pauseAnnotation]), raw);
}

export async function getAccount(
  kube: Kube,
  parameters: AwsAccount,
  object: ObjectIdentity,
): Promise<Account | undefined> {
  const raw = await getRaw(kube, object);
  return raw?.metadata.uid === object.uid ? toAccount(parameters, object.type, raw) : undefined;
}

export function describePayer(id: string): string {
  return `AWS account ${maskAws(id)} is a payer account, which is never cleaned or released`;
}

/** Why the account must be left as it is: it is a payer, or nobody can tell that it is not. */
export async function payerHold(
  kube: Kube,
  { payers }: AwsAccount,
  { id, object }: Account,
): Promise<PayerHold | undefined> {
  if (id === '') return undefined;
  let hasList = false;
  for (const namespace of unique([payers.namespace, object.namespace ?? payers.namespace])) {
    try {
      const list = await getRaw<RawWithData>(kube, { type: TYPES.configMap, namespace, name: payers.configMap });
      hasList ||= list !== undefined;
      const ids = parsePayers(list?.data?.[payers.key] ?? '');
      if (parsePayers(id).some((own) => ids.includes(own))) return { why: describePayer(id), isPayer: true };
    } catch (error) {
      return {
        why: `The list of payer accounts in ${namespace}/${payers.configMap} cannot be read: ${messageOf(error)}`,
        isPayer: false,
      };
    }
  }
  if (hasList) return undefined;
  // The deletion of the operator's namespace takes the list and the payer's object at once.
  const why = `The list of payer accounts is missing. Create the ConfigMap ${payers.namespace}/${payers.configMap}, empty if there are none`;
  return { why, isPayer: false };
}

export interface PayerHold {
  why: string;
  /** False when nobody can tell. */
  isPayer: boolean;
}

export function markedPayerHold({ annotations }: LiveObject): PayerHold | undefined {
  if (annotations[PAYER_MARK] === undefined) return undefined;
  return {
    why: `Its cleanup found that it is a payer account, and gave it the annotation ${PAYER_MARK}`,
    isPayer: true,
  };
}

/** Probes the accounts that their cleanup would. */
async function managementHold(
  gateway: Gateway,
  { partition }: AwsAccount,
  { id, byoc, manualSts }: Account,
): Promise<PayerHold | undefined> {
  if (!isAccountId(id) || byoc || manualSts) return undefined;
  const { probeAccount } = await import('../../clients/aws/organizations.js');
  const probe = await probeAccount(gateway, partition, id, AbortSignal.timeout(PROBE_MS)).catch(
    (error: unknown): Probe => ({ isPayer: false, unanswered: true, problem: messageOf(error) }),
  );
  if (probe.isPayer) return { why: describePayer(id), isPayer: true };
  if (!probe.unanswered) return undefined;
  const why = `AWS does not say whether account ${maskAws(id)} manages the organization. ${probe.problem ?? ''}`;
  return { why, isPayer: false };
}

/** Why an account object must keep its finalizer under any of these rules. Without a `gateway`, AWS is not asked. */
export async function findPayerHold(
  kube: Kube,
  rules: readonly AccountRule[],
  object: ObjectIdentity,
  gateway?: Gateway,
): Promise<PayerHold | undefined> {
  const read = rules.length > 0 ? await readPinned(kube, object, true) : undefined;
  if (!read) return undefined;
  const probed = new Set<string>();
  let doubt: PayerHold | undefined;
  for (const { cleanup } of rules) {
    const account = toAccount(cleanup, read.object.type, read.raw);
    const listed = await payerHold(kube, cleanup, account);
    const known = listed?.isPayer ? listed : markedPayerHold(account.object);
    if (known) return known;
    const question = `${cleanup.partition}/${account.id}`;
    const answer = gateway && !probed.has(question) ? await managementHold(gateway, cleanup, account) : undefined;
    if (answer?.isPayer) return answer;
    probed.add(question);
    doubt ??= listed ?? answer;
  }
  return doubt;
}

/** The objects among these that must keep an account rule's finalizer, whoever asks, each with the reason. */
export async function findPayerHolds(
  kube: Kube,
  rules: readonly Rule[],
  finalizer: string,
  objects: readonly ObjectIdentity[],
  gateway?: Gateway,
): Promise<Map<ObjectIdentity, string>> {
  const holds = new Map<ObjectIdentity, string>();
  const applying = rules.filter(isAccountRule).filter((rule) => rule.finalizer === finalizer);
  await pLimit(CONCURRENCY).map(objects, async (object) => {
    const hold = await findPayerHold(kube, applying, object, gateway).catch((error: unknown) => {
      // If this failed the activity, its receipt would have to say that the release may have happened.
      if (error instanceof UnservedKindError || obstacleOf(error)) return { why: messageOf(error) };
      throw error;
    });
    if (hold) holds.set(object, `${describe(object)}: ${hold.why}.`);
  });
  return holds;
}
