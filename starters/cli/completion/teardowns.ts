import { connectTemporal } from '../../../clients/temporal/connection.js';
import type { TemporalSettings } from '../../../clients/temporal/settings.js';
import { listTeardowns, type Teardown } from '../../../clients/temporal/teardowns.js';
import { handleOf } from '../../../model/execution/handles.js';
import { DELETE } from '../../../model/execution/ids.js';
import { isOpen } from '../../../model/report/report.js';
import { NAMESPACE } from '../../../workers/local/namespace.js';
import { LOOPBACK } from '../../../workers/local/ports.js';
import { isAlive } from '../../../workers/local/processes.js';
import { readStatus, serverFiles } from '../../../workers/local/server-files.js';
import { stateDirectoryPath } from '../../../workers/local/state-directory.js';
import type { TemporalFlags } from '../options.js';
import { remoteSettings } from '../session.js';
import { inTime, targets, type Offer, type Typed } from './lookups.js';

const MOST_TEARDOWNS = 200;

function findLocalServer(): TemporalSettings | undefined {
  const { ports, server } = readStatus(serverFiles(stateDirectoryPath())) ?? {};
  if (!ports || !isAlive(server)) return undefined;
  const address = `${LOOPBACK}:${ports.grpc}`;
  return { address, namespace: NAMESPACE, connection: { address } };
}

/** Only from a Temporal that is running: the local one is never started for this. */
async function readTeardowns(flags: TemporalFlags): Promise<Teardown[]> {
  const settings = remoteSettings(flags) ?? findLocalServer();
  return settings ? listTeardowns((await connectTemporal(settings)).client, {}, MOST_TEARDOWNS) : [];
}

/** The open ones, by their target if that is one object and theirs alone, and else by their handle. */
export async function teardowns(typed: Typed): Promise<Offer[]> {
  const found = await inTime(readTeardowns(typed.flags));
  const open = found.map(({ report }) => report).filter(({ outcome }) => isOpen(outcome));
  const offers = open.flatMap(({ id, target, outcome }) => {
    // A path after -f can look like an object's name, but its ID would not start alike.
    const isName = id.replace(/^([^:]+:[^:.]+)[^:]*/, '$1').startsWith(`${DELETE}:${target.replaceAll('/', ':')}:`);
    const isAlone = isName && open.every((other) => other.id === id || other.target !== target);
    const value = [...(isAlone ? [target] : []), handleOf(id), id].find((one) => one.startsWith(typed.word));
    return value === undefined ? [] : [{ value, about: value === target ? outcome : `${outcome}: ${target}` }];
  });
  // The target may be spelt another way, or its teardown be paused with the local server.
  return offers.length > 0 || typed.word === '' ? offers : targets(typed, true);
}
