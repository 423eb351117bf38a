import { previewPrune, prunesObjects, sealPreview, type Preview } from '../../../activities/prune/draft.js';
import { ownNamespace } from '../../../clients/kubernetes/identity.js';
import { temporalFlags } from '../../../clients/temporal/connection.js';
import { startWithReport } from '../../../clients/temporal/start.js';
import { readTeardown, type Teardown } from '../../../clients/temporal/teardowns.js';
import { policyOf } from '../../../model/config/config.js';
import { messageOf, UsageError } from '../../../model/errors.js';
import { requestId } from '../../../model/execution/ids.js';
import { PRUNE_WORKFLOW } from '../../../model/execution/protocol.js';
import { findTypes } from '../../../model/kubernetes/discovery.js';
import { resourceName } from '../../../model/kubernetes/objects.js';
import type { Refusal } from '../../../model/plan/guards.js';
import { shortDigest } from '../../../model/plan/plan.js';
import type { PruneJob, PruneRequest } from '../../../model/prune/protocol.js';
import { pruneSubject } from '../../../model/prune/settings.js';
import { renderOutline } from '../../../model/report/dashboard.js';
import { EXIT_CODES, newReport } from '../../../model/report/report.js';
import { clip, plural } from '../../../model/text/text.js';
import { readSource } from '../../input/desired.js';
import { clusterIdOf, openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import { stuckSettings } from '../../requests/deletion.js';
import { checkCallerRights } from '../../requests/rights.js';
import { askServer } from '../dry-run.js';
import { watchForInterruption } from '../interruption.js';
import {
  ask,
  attach,
  destinationOf,
  endEarly,
  findOpen,
  runsHere,
  followStarted,
  withOperation,
  type Operation,
} from '../operation.js';
import { print, say } from '../output.js';
import { whatToPrune, type PruneFlags } from '../prune-request.js';
import { readSources, type Sources } from '../prune-sources.js';
import { remoteSettings } from '../session.js';
import { describeRefusals } from '../views/blockers.js';
import { describePreview, previewDocument } from '../views/prune.js';

interface Prune extends Operation<PruneFlags> {
  work: PruneJob;
  /** Unset for a provider that does not read manifests. */
  sources?: Sources;
}

const LABEL_LENGTH = 120;

export async function run([name]: string[], flags: PruneFlags): Promise<number> {
  const remote = flags.dryRun ? undefined : remoteSettings(flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const { label, provider, threshold } = whatToPrune(name, flags, cluster);
  const work: PruneJob = { provider, threshold, allowEmpty: flags.allowEmpty };
  const { identity, kinds } = identify(cluster, work);
  const sources = prunesObjects(work) ? await readSources(cluster, work.provider, flags.kustomize) : undefined;
  work.desired = sources?.desired;

  const clusterId = await clusterIdOf(cluster.kube, flags.clusterId, !remote);
  const subject = { ...pruneSubject(clip(label, LABEL_LENGTH), clusterId, provider), kinds, desired: sources?.digest };
  const id = requestId('prune', clusterId, name ?? [...kinds, ...subject.namespaces].slice(0, 3).join('.'), identity);
  return withOperation(
    { flags: { ...flags, wait: flags.wait || !!flags.dryRun }, cluster, subject, id, remote },
    async (op) => {
      const prune = { ...op, work, sources };
      if (flags.dryRun) return dryRun(prune);
      const open = await findOpen(op);
      return open ? attachIfCurrent(prune, open) : start(prune);
    },
  );
}

/** Two prunes of the same objects share an ID whatever their sources, so that they never run against each other. */
function identify({ discovery }: Cluster, work: PruneJob): { identity: unknown; kinds: string[] } {
  const identity: unknown = work.provider;
  if (!prunesObjects(work)) return { identity, kinds: [] };
  const { kinds, selector, namespace } = work.provider;
  const types = findTypes(discovery, kinds.join());
  return {
    identity: [types.map(resourceName).sort(), selector.replace(/\s+/g, ' ').trim(), namespace],
    kinds: types.map(({ kind }) => kind.toLowerCase()).sort(),
  };
}

async function makePreview(prune: Prune): Promise<{ preview: Preview; refusals: Refusal[] }> {
  const { cluster, flags, work, sources } = prune;
  const preview = await previewPrune({ ...cluster, readSource, signal: new AbortController().signal }, work, {
    policy: policyOf(cluster.config, runsHere(prune) && !flags.dryRun ? ownNamespace() : undefined),
    options: {
      overrideKeep: flags.overrideKeepMarkers ?? false,
      maxObjects: flags.maxObjects,
      ...(flags.allowUnverified && { allowUnverified: true }),
    },
  }).catch((error: unknown) => {
    throw new UsageError(`${messageOf(error).replace(/\.?$/, '.')} Nothing was deleted.`);
  });
  const { excess } = preview.findings;
  const refusals = [...preview.findings.refusals];
  if (excess !== undefined) {
    const message = `The prune is too large: ${excess} (--threshold-percent and --threshold-count raise the limit)`;
    refusals.push({ guard: 'prune-threshold', message });
  }
  if ('plan' in preview) {
    preview.plan.warnings.unshift(...(sources?.warnings ?? []));
    refusals.push(...(await checkCallerRights(cluster.kube, preview.plan, flags.releaseFinalizer)));
  }
  return { preview, refusals };
}

async function dryRun(prune: Prune): Promise<number> {
  const { target } = prune.subject;
  const { preview, refusals } = await makePreview(prune);
  if ('plan' in preview) await askServer(prune.cluster.kube, preview.plan, refusals, prune.flags);
  await print(prune.flags.output, previewDocument(preview, target, refusals), () => [
    ...describePreview(preview, target),
    ...describeRefusals('Refused', refusals),
  ]);
  return refusals.length > 0 ? EXIT_CODES.refused : 0;
}

function endWith(prune: Prune, preview: Preview, refusals: Refusal[]): Promise<number> {
  const { doomed, kept, keptCount, ignored, unverified, partial } = preview.findings;
  const { receipt } = newReport(prune.id, prune.subject, '', doomed);
  const plan = 'plan' in preview ? preview.plan : { objects: [], warnings: [], unverified };
  return endEarly(prune, refusals, plan, {
    receipt: { ...receipt, counts: { ...receipt.counts, kept: keptCount }, leftovers: kept, ignored },
    ...(partial && refusals.length === 0 && { outcome: 'incomplete' }),
  });
}

/** An open prune deletes by what was desired when it was confirmed. Other sources must not resume it. */
function attachIfCurrent(prune: Prune, open: Teardown): Promise<number> {
  if (open.report.desired === prune.subject.desired) return attach(prune, open);
  const message = `A prune of the same objects is open, and was planned from other sources. End it first: teardown abort ${prune.id}`;
  return endEarly(prune, [{ guard: 'changed-source', message }]);
}

async function start(prune: Prune): Promise<number> {
  const { id, subject, remote, work, sources } = prune;
  const { preview, refusals } = await makePreview(prune);
  say(...describePreview(preview, subject.target));
  const total = 'plan' in preview ? preview.plan.objects.length : preview.resources.length;
  if (refusals.length > 0 || total === 0) return endWith(prune, preview, refusals);
  const declined = await ask(
    prune,
    `Delete ${plural(total, sources ? 'object' : 'resource')}`,
    'plan' in preview ? preview.plan : undefined,
  );
  if (declined.length === 0 && (await sources?.hasChanged()))
    declined.push({ guard: 'changed-source', message: 'The sources have changed since the preview. Run it again' });
  if (declined.length > 0) return endWith(prune, preview, declined);

  const { client, settings } = (await prune.session()).temporal;
  const interrupted = watchForInterruption();
  const destination = destinationOf(prune);
  const confirmed = await sealPreview(client, destination, preview);
  const job = { ...work, ...sources?.forWorker(!remote) };
  const request: PruneRequest = {
    subject,
    job,
    confirmed,
    ...stuckSettings(prune.flags),
    temporalFlags: temporalFlags(settings),
  };
  const summary = `${subject.target} (${total} to delete)`;
  const details = renderOutline(describePreview(preview, subject.target));
  const report = newReport(id, subject, shortDigest(confirmed.digest), total);
  if (await startWithReport(client, PRUNE_WORKFLOW, destination, { request, summary, details, report }))
    return followStarted(prune, true, interrupted);
  const other = await readTeardown(client, id);
  return other ? attachIfCurrent(prune, other) : followStarted(prune, false, interrupted);
}
