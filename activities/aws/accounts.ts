import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { getRaw } from '../../clients/kubernetes/reading.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { parsePayers, readAccount, type Account } from '../../model/aws/account.js';
import { maskAws } from '../../model/aws/masking.js';
import type { AwsAccount } from '../../model/aws/parameters.js';
import { isAccountRule } from '../../model/aws/sweep.js';
import { unique } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { TYPES } from '../../model/kinds.js';
import { describe, type Pinned, type ResourceType } from '../../model/objects.js';
import type { Rule } from '../../model/rules/rule.js';

interface RawConfigMap extends RawObject {
  data?: Record<string, string>;
}

export function toAccount(parameters: AwsAccount, type: ResourceType, raw: RawObject): Account {
  return readAccount(parameters, toLive(type, raw, [parameters.zombies.pauseAnnotation]), raw);
}

export async function getAccount(kube: Kube, parameters: AwsAccount, object: Pinned): Promise<Account | undefined> {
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
): Promise<{ why: string; isPayer: boolean } | undefined> {
  if (id === '') return undefined;
  let hasList = false;
  for (const namespace of unique([payers.namespace, object.namespace ?? payers.namespace])) {
    try {
      const list = await getRaw<RawConfigMap>(kube, { type: TYPES.configMap, namespace, name: payers.configMap });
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

/** The objects among these that must keep an account rule's finalizer, whoever asks, each with the reason. */
export async function findPayerHolds(
  kube: Kube,
  rules: readonly Rule[],
  finalizer: string,
  objects: readonly Pinned[],
): Promise<Map<Pinned, string>> {
  const holds = new Map<Pinned, string>();
  for (const { cleanup } of rules.filter(isAccountRule).filter((rule) => rule.finalizer === finalizer)) {
    for (const object of objects) {
      const account = await getAccount(kube, cleanup, object);
      const hold = account && (await payerHold(kube, cleanup, account));
      if (hold) holds.set(object, `${describe(object)}: ${hold.why}.`);
    }
  }
  return holds;
}
