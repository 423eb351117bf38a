import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { GRPC, grpcFailure } from '../clients/temporal/connection.js';
import { readTeardown, type Teardown } from '../clients/temporal/teardowns.js';
import { UsageError } from '../model/errors.js';
import { seenUpTo } from '../model/execution/decisions.js';
import { DECISIONS } from '../model/report/decision-record.js';
import { isOpen, type Report } from '../model/report/report.js';
import { SECOND } from '../model/text/duration.js';
import { vetDecision } from '../starters/requests/decision-rights.js';
import { whoAmI } from '../starters/requests/deletion.js';
import { ALREADY_ENDED, sendDecision } from '../starters/requests/send-update.js';
import type { Access } from './access.js';
import type { FollowOptions, TeardownHandle } from './types.js';

const POLL_RUNNING_MS = 400;
const POLL_BLOCKED_MS = 2 * SECOND;
const READ_DEADLINE_MS = 10 * SECOND;
const OUTAGES: (number | undefined)[] = [GRPC.unavailable, GRPC.deadlineExceeded];

/** `ended` is the report of a teardown that needed no workflow. */
export function handleOf(access: Access, id: string, ended?: Report): TeardownHandle {
  const { client, cluster, clusterId } = access;
  let shown: Report | undefined;

  async function read(): Promise<Teardown> {
    const teardown = await client.withDeadline(Date.now() + READ_DEADLINE_MS, () => readTeardown(client, id));
    if (teardown) return teardown;
    throw new UsageError(`There is no teardown "${id}" in the Temporal namespace ${client.options.namespace}.`);
  }

  const current = async (): Promise<Report> => ended ?? (await read()).report;

  async function* follow({ signal }: FollowOptions = {}): AsyncGenerator<Report, void> {
    let last: Report | undefined;
    for (;;) {
      signal?.throwIfAborted();
      const report = await current().catch((error: unknown) => {
        if (!OUTAGES.includes(grpcFailure(error)?.code)) throw error;
        return last;
      });
      if (report && !isDeepStrictEqual(report, last)) yield structuredClone((shown = last = report));
      if (report && !isOpen(report.outcome)) return;
      const pause = report?.outcome === 'running' ? POLL_RUNNING_MS : POLL_BLOCKED_MS;
      await sleep(pause, undefined, { signal }).catch(() => undefined);
    }
  }

  return {
    id,
    status: async () => structuredClone((shown = await current())),
    follow,
    async result(options) {
      // Its own handle, since the caller sees none of the reports on the way.
      for await (const report of handleOf(access, id, ended).follow(options))
        if (!isOpen(report.outcome)) return report;
      throw new Error('Following ended without a final report');
    },
    async signal(name, input) {
      if (!DECISIONS.includes(name))
        throw new UsageError(`There is no signal "${name}". The signals are ${DECISIONS.join(', ')}.`);
      const teardown = ended ? undefined : await read();
      if (!teardown || !isOpen(teardown.report.outcome)) return { ...ALREADY_ENDED };
      const seen = seenUpTo(name, (shown ?? teardown.report).blockers);
      const own = teardown.report.cluster === clusterId ? cluster.kube : undefined;
      const vetted = await vetDecision(client, own, teardown.report, name, { by: whoAmI(), ...input, seen });
      return 'accepted' in vetted ? vetted : sendDecision(client, teardown, name, vetted);
    },
  };
}
