import type { IAM } from '@aws-sdk/client-iam';
import { hasCode } from '../../clients/aws/gateway.js';
import type { IamSession } from '../../clients/aws/session.js';
import { maskAws } from '../../model/aws/account.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { CleanupContext } from '../cleanups/context.js';

type Operation = Extract<keyof IAM, `${'list' | 'get' | 'delete' | 'detach' | 'remove' | 'deactivate'}${string}`>;
type Method = (input: object, options: object) => Promise<Record<string, unknown>>;

/** IAM's operations by name. In all of them, an entity that no longer exists is an empty answer. */
export interface IamCalls {
  read(operation: Operation, input: object): Promise<Record<string, unknown> | undefined>;
  /** Every page of the list under `field`. */
  list<Item>(operation: Operation, input: object, field: string): Promise<Item[]>;
  write(operation: Operation, input: object): Promise<Record<string, unknown> | undefined>;
}

/** How an IAM entity appears in a receipt. Its unique ID would give the account away. */
export function iamObject(kind: string, name: string): ObjectIdentity {
  const type = { group: 'iam.amazonaws.com', version: 'v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: false };
  return { type, name: maskAws(name), uid: maskAws(`${kind}/${name}`) };
}

export function createIamCalls(session: IamSession, context: CleanupContext): IamCalls {
  async function read(operation: Operation, input: object): Promise<Record<string, unknown> | undefined> {
    const name = operation.replace(/^./, (first) => first.toUpperCase());
    try {
      return await session.call(name, (iam, options) =>
        (iam[operation] as unknown as Method).call(iam, input, options),
      );
    } catch (error) {
      if (hasCode(error, 'NoSuchEntity')) return undefined;
      throw error;
    }
  }
  return {
    read,
    async list<Item>(operation: Operation, input: object, field: string): Promise<Item[]> {
      const items: Item[] = [];
      let marker: unknown;
      do {
        const page = await read(operation, { ...input, Marker: marker });
        items.push(...((page?.[field] ?? []) as Item[]));
        marker = page?.IsTruncated ? page.Marker : undefined;
        if (page?.IsTruncated && !marker)
          throw new Error(`${operation} gave part of a list, and no marker for the rest`);
      } while (marker);
      return items;
    },
    async write(operation, input) {
      await context.beforeWrite();
      return read(operation, input);
    },
  };
}
