import { readOpenTeardown } from '../../../clients/temporal/teardowns.js';
import { MAX_BACKUP_BYTES, parseBackup, type BackupSummary } from '../../../model/backup/format.js';
import { messageOf } from '../../../model/errors.js';
import { handleOf } from '../../../model/execution/handles.js';
import type { Refusal } from '../../../model/plan/guards.js';
import { EXIT_CODES } from '../../../model/report/report.js';
import { DAY, MINUTE } from '../../../model/text/duration.js';
import { plural, shellCommand } from '../../../model/text/text.js';
import { displayName, readText, STANDARD_INPUT } from '../../input/read-text.js';
import { openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import { checkSameCluster } from '../../requests/saved-plan.js';
import { lossesOf } from '../../restore/losses.js';
import { planRestore } from '../../restore/plan.js';
import { runRestore } from '../../restore/run.js';
import { confirm } from '../confirm.js';
import type { TemporalFlags } from '../options.js';
import { print, say } from '../output.js';
import { mayHaveTeardowns, remoteSettings, withSession } from '../session.js';
import { describeRestore, describeRestorePlan, restoreDocument } from '../views/restore.js';

interface Flags extends TemporalFlags {
  yes?: boolean;
  dryRun?: boolean;
  timeout?: number;
  allowOtherCluster?: boolean;
}

const DEFAULT_TIMEOUT_MS = 5 * MINUTE;

/** It would go on to delete what is passed over as present, and what comes back into its namespaces. */
async function checkEnded(flags: Flags, { config }: Cluster, { teardown }: BackupSummary): Promise<Refusal[]> {
  const remote = remoteSettings(flags);
  if (!mayHaveTeardowns(remote)) return [];
  const open = await withSession(remote, config, ({ temporal }) => readOpenTeardown(temporal.client, teardown)).catch(
    (error: unknown) => {
      say(`warning: It is unknown whether the teardown has ended. ${messageOf(error)}`);
    },
  );
  const message = `The teardown is still open. Let it end, or stop it: ${shellCommand(['teardown', 'abort', handleOf(teardown)])}`;
  return open ? [{ guard: 'still-deleting', message }] : [];
}

export async function run([file = '']: string[], flags: Flags): Promise<number> {
  const { summary, bodies } = parseBackup(await readText(file, MAX_BACKUP_BYTES), displayName(file));
  const cluster = await openCluster(flags, await readConfig(flags));
  const elsewhere = flags.allowOtherCluster
    ? []
    : await checkSameCluster(cluster, flags, summary.cluster, 'The backup', ' (--allow-other-cluster accepts this)');
  const { entries, refusals } = elsewhere[0]
    ? { entries: [], refusals: elsewhere }
    : await planRestore(cluster, bodies, summary);
  if (!elsewhere[0]) refusals.unshift(...(await checkEnded(flags, cluster, summary)));
  const findLosses = (): string[] => [
    ...entries.flatMap(lossesOf),
    ...summary.unread.map((what) => `${what}, which is not in the backup`),
  ];
  const losses = findLosses();
  if (entries.length > 0) say(...describeRestorePlan(summary, entries, losses));

  if (refusals.length === 0 && !flags.dryRun) {
    const { context, server } = cluster.kube.access;
    const count = entries.filter(({ state }) => state === 'missing').length;
    say('', `Cluster: ${context} (${server})`);
    const question = `${count > 0 ? `Create ${plural(count, 'object')}` : 'Relink owners and volumes'} in cluster "${context}"?`;
    const [declined] = flags.yes ? [] : await confirm(question, file === STANDARD_INPUT);
    if (declined) refusals.push(declined);
    else await runRestore(cluster, entries, AbortSignal.timeout(Math.min(flags.timeout ?? DEFAULT_TIMEOUT_MS, DAY)));
  }
  const document = restoreDocument(summary, entries, findLosses(), refusals, !!flags.dryRun);
  await print(flags.output, document, () => describeRestore(document, losses));
  return document.outcome === 'refused' || document.outcome === 'incomplete' ? EXIT_CODES[document.outcome] : 0;
}
