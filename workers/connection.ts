import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection } from '@temporalio/worker';
import { CONNECT_TIMEOUTS_MS, withoutKey } from '../clients/temporal/connection.js';
import type { TemporalSettings } from '../clients/temporal/settings.js';
import { SECOND } from '../model/duration.js';
import { messageOf, UsageError } from '../model/errors.js';

/** A worker's own connection. The client has just reached the same server, so any failure is worth another attempt. */
export async function connectWorker(settings: TemporalSettings): Promise<NativeConnection> {
  let cause = '';
  for (const timeoutMs of CONNECT_TIMEOUTS_MS) {
    const connecting = NativeConnection.connect(settings.connection);
    try {
      const connection = await Promise.race([connecting, sleep(timeoutMs, undefined, { ref: false })]);
      if (connection) return connection;
      cause = 'no answer';
      connecting.then((late) => late.close()).catch(() => undefined);
    } catch (error) {
      cause = messageOf(error);
      await sleep(SECOND);
    }
  }
  throw new UsageError(withoutKey(`The worker cannot reach Temporal at ${settings.address}: ${cause}`, settings));
}
