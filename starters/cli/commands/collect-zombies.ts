import { findZombies, markGivenUp } from '../../../activities/aws/zombies.js';
import { temporalFlags } from '../../../clients/temporal/connection.js';
import { startWithReport } from '../../../clients/temporal/start.js';
import { readGivenUp } from '../../../clients/temporal/sweeps.js';
import { sweepId, sweepSubject, type AccountRule, type GivenUp, type SweepRequest } from '../../../model/aws/sweep.js';
import { messageOf, UsageError } from '../../../model/errors.js';
import { SWEEP_WORKFLOW } from '../../../model/execution/protocol.js';
import { findType } from '../../../model/kubernetes/discovery.js';
import { describe, refOf } from '../../../model/kubernetes/objects.js';
import { watchingPlan } from '../../../model/plan/plan.js';
import { EXIT_CODES, newReport } from '../../../model/report/report.js';
import { accountRules } from '../../../model/rules/rule.js';
import { didYouMean } from '../../../model/text/suggest.js';
import { plural } from '../../../model/text/text.js';
import { clusterIdOf, openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import { stuckSettings } from '../../requests/deletion.js';
import { checkCallerRights } from '../../requests/rights.js';
import { dryRunDeletes } from '../../requests/server-dry-run.js';
import { watchForInterruption } from '../interruption.js';
import {
  ask,
  attach,
  destinationOf,
  endEarly,
  findOpen,
  followStarted,
  withOperation,
  type Operation,
  type OperationFlags,
} from '../operation.js';
import type { DryRunFlags } from '../options.js';
import { print, say } from '../output.js';
import { mayHaveTeardowns, remoteSettings, withSession } from '../session.js';
import { describeRefusals, describeUnverified, section } from '../views/blockers.js';

interface Flags extends OperationFlags, DryRunFlags {
  rule?: string;
}

type Found = Awaited<ReturnType<typeof findZombies>>;

function chooseRule({ config, discovery }: Cluster, name: string | undefined): AccountRule {
  const rules = accountRules(config);
  const names = rules.map((rule) => rule.name);
  const [rule, another] = rules.filter((candidate) => name === undefined || candidate.name === name);
  if (!rule) throw new UsageError(`There is no rule "${name ?? ''}" for AWS accounts.${didYouMean(name ?? '', names)}`);
  if (another) throw new UsageError(`Choose a rule with --rule: ${names.join(', ')}.`);
  for (const kind of rule.kinds) findType(discovery, kind);
  return rule;
}

function find({ kube, discovery, config }: Cluster, rule: AccountRule, givenUp: GivenUp[]): Promise<Found> {
  return findZombies({ kube, discovery, rule, guards: { ...config.guards, overrideKeep: false } }, givenUp);
}

/** A dry run works without Temporal, and then says what it could not learn. */
async function previewGivenUp(flags: Flags, { config }: Cluster, rule: AccountRule): Promise<GivenUp[]> {
  try {
    const remote = remoteSettings(flags);
    if (!mayHaveTeardowns(remote)) return [];
    return await withSession(remote, config, ({ temporal }) => readGivenUp(temporal.client, rule, ''));
  } catch (error) {
    say(`warning: The list may hold zombies of a terminated sweep, which a real run leaves out. ${messageOf(error)}`);
    return [];
  }
}

function describeFound({ zombies, spared, unverified, plan }: Found, { cleanup }: AccountRule): string[] {
  const { maxPerSweep } = cleanup.zombies;
  return [
    `Plan ${plan}: ${plural(zombies.length, 'zombie')}`,
    ...section('To delete', zombies.map(describe), Infinity),
    ...section(
      'Spared',
      spared.map(({ why }) => why),
    ),
    ...describeUnverified(unverified),
    ...(zombies.length > maxPerSweep
      ? ['', `That is above the cap of ${maxPerSweep}, so the sweep waits for "teardown approve".`]
      : []),
  ];
}

export async function run(_words: string[], flags: Flags): Promise<number> {
  const cluster = await openCluster(flags, await readConfig(flags));
  const rule = chooseRule(cluster, flags.rule);
  if (flags.dryRun) {
    const found = await find(cluster, rule, await previewGivenUp(flags, cluster, rule));
    const answer = flags.dryRun === 'server' ? await dryRunDeletes(cluster.kube, found.zombies) : undefined;
    const { refusals = [], warnings = [] } = answer ?? {};
    await print(flags.output, { ...found, zombies: found.zombies.map(refOf), ...answer }, () => [
      ...describeFound(found, rule),
      ...section('Warnings', warnings),
      ...describeRefusals('Refused', refusals),
    ]);
    return refusals.length > 0 ? EXIT_CODES.refused : 0;
  }
  const remote = remoteSettings(flags);
  const subject = sweepSubject(await clusterIdOf(cluster.kube, flags.clusterId, !remote), rule);
  return withOperation({ flags, cluster, subject, remote, id: sweepId(rule, subject.cluster) }, async (op) => {
    const open = await findOpen(op);
    return open ? attach(op, open) : start(op, rule);
  });
}

async function start(op: Operation, rule: AccountRule): Promise<number> {
  const { cluster, subject, id } = op;
  const givenUp = mayHaveTeardowns(op.remote)
    ? await readGivenUp((await op.session()).temporal.client, rule, subject.cluster)
    : [];
  // They are left out all the same while the history lasts.
  await markGivenUp(cluster.kube, rule, givenUp, new AbortController().signal).catch((error: unknown) => {
    say(`warning: The zombies of a terminated sweep cannot be marked. ${messageOf(error)}`);
  });
  const found = await find(cluster, rule, givenUp);
  const { zombies, plan, unverified } = found;
  say(...describeFound(found, rule));
  const { objects } = watchingPlan(zombies);
  const refusals = await checkCallerRights(cluster.kube, { objects });
  if (zombies.length > 0 && refusals.length === 0)
    refusals.push(...(await ask(op, `Delete ${plural(zombies.length, 'zombie')}`)));
  if (zombies.length === 0 || refusals.length > 0) return endEarly(op, refusals, { objects, unverified, warnings: [] });

  const { client, settings } = (await op.session()).temporal;
  const interrupted = watchForInterruption();
  const request: SweepRequest = {
    rule,
    subject,
    timing: stuckSettings(op.flags).timing,
    temporalFlags: temporalFlags(settings),
    confirmed: { zombies, plan },
  };
  const opening = {
    request,
    summary: `Collect ${subject.target}`,
    report: newReport(id, subject, plan, zombies.length),
  };
  return followStarted(op, await startWithReport(client, SWEEP_WORKFLOW, destinationOf(op), opening), interrupted);
}
