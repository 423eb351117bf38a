import { listTeardowns, type Filters } from '../../../clients/temporal/teardowns.js';
import { readConfig } from '../../requests/cluster.js';
import { documentOf } from '../follow.js';
import type { TemporalFlags } from '../options.js';
import { print, say } from '../output.js';
import { mayHaveTeardowns, namedCluster, remoteSettings, withSession } from '../session.js';
import { tabulateTeardowns } from '../views/list.js';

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
    const items = teardowns.map((teardown) => documentOf(session, teardown));
    await print(flags.output, { items }, () =>
      items.length === 0 ? NONE : tabulateTeardowns(teardowns, (one) => session.isPaused(one)),
    );
    if (found.length > teardowns.length) say(`There are more than ${flags.limit}. Raise --limit, or filter.`);
    return 0;
  });
}
