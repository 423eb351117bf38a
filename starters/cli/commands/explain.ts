import { describeAccounts } from '../../../activities/aws/explaining.js';
import {
  explainEverything,
  explainObjects,
  type Explanation,
} from '../../../activities/kubernetes/diagnosis/explain.js';
import { diagnoseGaps } from '../../../activities/kubernetes/diagnosis/gaps.js';
import { createInspector, type Inspector } from '../../../activities/kubernetes/diagnosis/inspector.js';
import { mergeFindings } from '../../../model/blockers.js';
import { uniqueBy } from '../../../model/collections.js';
import { MINUTE } from '../../../model/duration.js';
import { UsageError } from '../../../model/errors.js';
import { describeGaps } from '../../../model/gaps.js';
import { describe } from '../../../model/objects.js';
import { toBlocker } from '../../../model/remedies.js';
import { EXIT_CODES } from '../../../model/report.js';
import { groupByRoot } from '../../../model/root-causes.js';
import { clusterFlags, openCluster, readConfig, type Cluster } from '../cluster.js';
import { withCommandsAsInvoked } from '../invocation.js';
import type { TargetFlags } from '../options.js';
import { print } from '../output.js';
import { parseTargets, type TargetRequest } from '../target-syntax.js';
import { findTargets } from '../targets.js';
import { describeExplanation } from '../views/explanation.js';

interface Flags extends TargetFlags {
  minAge?: number;
}

async function explainTargets(
  inspector: Inspector,
  cluster: Cluster,
  request: TargetRequest,
  flags: Flags,
): Promise<Explanation> {
  const { found, missing, unreadable, label, warnings = [] } = await findTargets(cluster, request, flags);
  const { findings, notes } = await explainObjects(inspector, found, { ...cluster.config.guards, overrideKeep: false });
  inspector.gaps.push(...unreadable.map(({ gap }) => gap));
  const hidden = await Promise.all(
    unreadable.map(({ wanted, gap }) => diagnoseGaps(inspector, [gap], [{ ...wanted, uid: '' }])),
  );
  const accounts = await describeAccounts(cluster.kube, cluster.catalog, cluster.config, found);
  for (const [object, state] of accounts) {
    notes.push(`${describe(object)}: ${state}.`);
    for (const finding of findings.filter(({ subject }) => subject.uid === object.uid))
      finding.evidence = [state, ...finding.evidence];
  }
  const absent =
    request.form === 'selection' && found.length + unreadable.length === 0 ? [`Nothing matches ${label}.`] : [];
  return {
    findings: mergeFindings([...hidden.flat(), ...findings]),
    notes: [...absent, ...warnings, ...missing.map((address) => `${describe(address)} does not exist.`), ...notes],
  };
}

export async function run(words: string[], flags: Flags): Promise<number> {
  const named = words.length > 0 || !!flags.filename || flags.selector !== undefined;
  if (flags.minAge !== undefined && (named || !flags.allNamespaces))
    throw new UsageError('--min-age applies only to -A without a target.');
  const request = named ? await parseTargets(words, flags) : undefined;
  const cluster = await openCluster(flags, await readConfig(flags));
  const { kube, catalog, config } = cluster;
  const inspector = { ...createInspector(kube, catalog, config.controllers), inWorker: false };
  const place = flags.allNamespaces ? undefined : (flags.namespace ?? kube.access.defaultNamespace);
  const { findings, notes } = request
    ? await explainTargets(inspector, cluster, request, flags)
    : await explainEverything(inspector, place, flags.allNamespaces ? (flags.minAge ?? MINUTE) : 0);

  const audience = { clusterFlags: clusterFlags(flags), configFlags: flags.config ? ['--config', flags.config] : [] };
  const blockers = findings.map((finding) => withCommandsAsInvoked(toBlocker(finding, audience)));
  const causes = groupByRoot(findings, audience).map(withCommandsAsInvoked);
  const unverified = [...describeGaps(inspector.gaps), ...uniqueBy(inspector.unchecked, ({ what }) => what)];
  const outcome = blockers.length > 0 ? 'blocked' : 'clean';
  const document = {
    outcome,
    blockers,
    causes,
    notes,
    receipt: { counts: {}, decisions: [], leftovers: [], unverified },
  };
  await print(flags.output, document, () => describeExplanation(causes, notes, unverified));
  return EXIT_CODES[outcome];
}
