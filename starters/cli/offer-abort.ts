import type { Teardown } from '../../clients/temporal/teardowns.js';
import { whoAmI } from '../requests/deletion.js';
import { signalAbort } from '../requests/send-update.js';
import { askForKey } from './confirm.js';
import type { Operation } from './operation.js';
import { say } from './output.js';
import type { Session } from './session.js';

/** After Ctrl-C on a terminal. Says whether the teardown has been aborted. */
export async function offerAbort(
  session: Session,
  teardown: Teardown,
  { flags, subject }: Operation,
): Promise<boolean> {
  const question = 'Press "a" to abort the teardown, or any other key to leave it open.';
  if ((await askForKey(question, flags.filename?.includes('-') ?? false)) !== 'a') return false;
  const input = { by: whoAmI(), user: subject.origin?.startedBy, reason: 'Ctrl-C' };
  say((await signalAbort(session.temporal.client, teardown, input)).message);
  return true;
}
