import { randomBytes } from 'node:crypto';
import { mkdir, open, rm } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import pLimit from 'p-limit';
import { findRaw } from '../../clients/kubernetes/find.js';
import type { RawObject } from '../../clients/kubernetes/raw.js';
import { listAll } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import {
  BACKUP_HEADING,
  MAX_BACKUP_BYTES,
  objectDocument,
  summaryDocument,
  type BackupSummary,
} from '../../model/backup/format.js';
import { groupBy } from '../../model/collections.js';
import { codeOf, fileErrorCause, messageOf, UsageError } from '../../model/errors.js';
import { nullIfForbidden } from '../../model/kubernetes/failures.js';
import { is, TYPES } from '../../model/kubernetes/kinds.js';
import { apiVersionOf, resourceName, serverUid } from '../../model/kubernetes/objects.js';
import type { PlannedObject } from '../../model/plan/plan.js';
import { MAX_LINES } from '../../model/text/decode.js';
import { CONCURRENCY } from '../kubernetes/batch.js';

const FEW = 8;

export function backupPathIn(directory: string, target: string): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  const name = target.replace(/[^\w.]+/g, '-').slice(0, 80);
  return resolve(directory, `${time}-${name}-${randomBytes(3).toString('hex')}.yaml`);
}

/** Objects of one kind and namespace. One that has gone, or whose name has a new owner, will not be deleted either. */
async function readDocuments(kube: Kube, group: [PlannedObject, ...PlannedObject[]]): Promise<string> {
  const [{ type, namespace }] = group;
  const uids = new Map(group.map((object) => [object.name, serverUid(object)]));
  const keep = (raw: RawObject | undefined): string =>
    raw && uids.get(raw.metadata.name) === raw.metadata.uid
      ? objectDocument({ apiVersion: apiVersionOf(type), kind: type.kind, ...raw })
      : '';
  // Multi-tenant clusters filter some cluster-scoped lists by caller.
  const mayList = group.length > FEW && type.namespaced;
  const listed = mayList && (await listAll(kube, { type, namespace }, keep, { full: true }).catch(nullIfForbidden));
  return (listed || (await pLimit(FEW).map(group, async (one) => keep(await findRaw(kube, one, true))))).join('');
}

async function* documentsOf(kube: Kube, planned: readonly PlannedObject[]): AsyncGenerator<string> {
  const objects = planned.filter((one) => !is(one, TYPES.event)).sort((a, b) => a.wave - b.wave);
  const groups = [
    ...groupBy(objects.reverse(), ({ wave, type, namespace }) => [wave, resourceName(type), namespace].join()).values(),
  ];
  while (groups.length > 0)
    yield* await Promise.all(groups.splice(0, CONCURRENCY).map((group) => readDocuments(kube, group)));
}

/** Returns once the file and its name are on disk. After a failure there is no file, and one that was there is intact. */
export async function writeBackup(
  kube: Kube,
  file: string,
  planned: readonly PlannedObject[],
  summary: Omit<BackupSummary, 'writtenAt'>,
): Promise<void> {
  let isOurs = false;
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const handle = await open(file, 'ax', 0o600);
    isOurs = true;
    let [bytes, lines] = [0, 0];
    const append = async (text: string): Promise<void> => {
      bytes += Buffer.byteLength(text);
      lines += text.split('\n').length - 1;
      if (bytes > MAX_BACKUP_BYTES || lines > MAX_LINES)
        throw new Error(`It passes the limit of ${MAX_BACKUP_BYTES / 2 ** 20} MiB or ${MAX_LINES} lines`);
      await handle.appendFile(text);
    };
    try {
      await append(BACKUP_HEADING);
      for await (const text of documentsOf(kube, planned)) await append(text);
      await append(summaryDocument({ ...summary, writtenAt: new Date().toISOString() }));
      await handle.sync();
    } finally {
      await handle.close();
    }
    const folder = await open(dirname(file));
    await folder.sync().finally(() => folder.close());
  } catch (error) {
    if (isOurs) await rm(file, { force: true });
    const cause = codeOf(error) ? fileErrorCause(error) : messageOf(error);
    throw new UsageError(`Nothing was deleted, since the backup ${file} could not be written: ${cause}.`);
  }
}
