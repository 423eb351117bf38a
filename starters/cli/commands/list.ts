import { listTeardowns, type Filters } from '../../../clients/temporal/teardowns.js';
import { unique } from '../../../model/collections.js';
import { formatDuration, SECOND } from '../../../model/text/duration.js';
import { readConfig } from '../../requests/cluster.js';
import { documentOf } from '../follow.js';
import type { TemporalFlags } from '../options.js';
import { print, say, table } from '../output.js';
import { mayHaveTeardowns, namedCluster, remoteSettings, withSession } from '../session.js';

interface Flags extends TemporalFlags {
  phase?: string;
  cause?: string;
  kind?: string;
  namespace?: string;
  cluster?: string;
  limit: number;
}

const NONE = ['No teardowns.'];

function filtersOf({ phase, cause, kind, namespace }: Flags, cluster: string | undefined): Filters {
  const all = {
    TeardownPhase: phase,
    TeardownCause: cause,
    TeardownKind: kind?.toLowerCase(),
    TeardownNamespace: namespace,
    TeardownCluster: cluster,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

export async function run(_words: string[], flags: Flags): Promise<number> {
  const config = await readConfig(flags);
  const remote = remoteSettings(flags);
  if (!mayHaveTeardowns(remote)) {
    await print(flags.output, { items: [] }, () => NONE);
    return 0;
  }
  // A local teardown of a caller who may not read kube-system has an ID of its own making.
  const only = flags.cluster ?? (remote ? await namedCluster(flags, config) : flags.clusterId);
  return withSession(remote, config, async (session) => {
    const found = await listTeardowns(session.temporal.client, filtersOf(flags, only), flags.limit + 1);
    const teardowns = found.slice(0, flags.limit);
    const several = unique(teardowns.map(({ report }) => report.cluster)).length > 1;
    const rows = teardowns.map((teardown) => {
      const { outcome, blockers, target, id, cluster } = teardown.report;
      const age = formatDuration(Math.max(SECOND, Date.now() - teardown.startedAt.getTime()));
      return [
        session.isPaused(teardown) ? `${outcome} (paused)` : outcome,
        unique(blockers.map(({ cause }) => cause)).join() || '-',
        age,
        ...(several ? [cluster] : []),
        target,
        id,
      ];
    });
    const items = teardowns.map((teardown) => documentOf(session, teardown));
    await print(flags.output, { items }, () =>
      rows.length === 0
        ? NONE
        : table([['PHASE', 'CAUSE', 'AGE', ...(several ? ['CLUSTER'] : []), 'TARGET', 'ID'], ...rows]),
    );
    if (found.length > teardowns.length) say(`There are more than ${flags.limit}. Raise --limit, or filter.`);
    return 0;
  });
}
