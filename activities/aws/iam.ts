import { setTimeout as sleep } from 'node:timers/promises';
import type { IamSession } from '../../clients/aws/session.js';
import type { AwsAccount } from '../../model/aws/parameters.js';
import { SECOND } from '../../model/text/duration.js';
import type { CleanupContext } from '../cleanups/context.js';
import { createIamCalls, iamObject, type IamCalls } from './iam-calls.js';
import { deletePrincipal, type Principal } from './principals.js';

// IAM's lists can lag behind its deletes.
const VERIFY_TRIES = 4;

/** Users first, as the operator does. The lists leave out tags, so each entity is asked for its own. */
async function findOwned(iam: IamCalls, wanted: [key: string, value: string][]): Promise<Principal[]> {
  const owned: Principal[] = [];
  for (const kind of ['User', 'Role'] as const) {
    for (const entity of await iam.list<Record<string, string>>(`list${kind}s`, {}, `${kind}s`)) {
      const name = entity[`${kind}Name`] ?? '';
      const tags = await iam.list<{ Key: string; Value: string }>(`list${kind}Tags`, { [`${kind}Name`]: name }, 'Tags');
      const isOwned = wanted.every(([key, value]) => tags.some((tag) => tag.Key === key && tag.Value === value));
      if (isOwned) owned.push({ kind, name, path: entity.Path ?? '/' });
    }
  }
  return owned;
}

/** Deletes the users and roles that carry both ownership tags, and verifies that they are gone. */
export async function cleanIam(
  context: CleanupContext,
  { tags }: AwsAccount,
  session: IamSession,
  roleInUse: string,
): Promise<void> {
  const { name, namespace = '' } = context.job.object;
  const iam = createIamCalls(session, context);
  // IAM compares names without regard to case.
  const isInUse = (principal: Principal): boolean =>
    principal.kind === 'Role' && principal.name.toLowerCase() === roleInUse.split('/').at(-1)?.toLowerCase();
  const find = (): Promise<Principal[]> =>
    findOwned(iam, [
      [tags.name, name],
      [tags.namespace, namespace],
    ]);

  const owned = await find();
  for (const principal of owned) {
    const object = iamObject(principal.kind, principal.name);
    if (isInUse(principal)) {
      context.keep(object, 'it is the role in use, which could not delete itself once its policies were off');
      continue;
    }
    await context.step(object, async () => {
      await deletePrincipal(iam, context, principal);
      context.did('deleted', object);
    });
  }
  if (context.tally.failures > 0 || owned.every(isInUse)) return;

  let remaining: Principal[] = [];
  for (let tries = 0; tries < VERIFY_TRIES; tries++) {
    await sleep(tries * SECOND, undefined, { signal: context.signal });
    remaining = (await find()).filter((principal) => !isInUse(principal));
    if (remaining.length === 0) return;
  }
  for (const principal of remaining)
    await context.step(iamObject(principal.kind, principal.name), () => Promise.reject(new Error('It is still there')));
}
