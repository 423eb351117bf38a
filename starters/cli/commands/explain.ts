import { describeAccounts } from '../../../activities/aws/explain.js';
import {
  explainEverything,
  explainObjects,
  type Explanation,
} from '../../../activities/kubernetes/diagnosis/explain.js';
import { createInspector, type Inspector } from '../../../activities/kubernetes/diagnosis/inspector.js';
import { diagnoseReadFailures } from '../../../activities/kubernetes/diagnosis/read-failures.js';
import { uniqueBy } from '../../../model/collections.js';
import { mergeFindings } from '../../../model/diagnosis/blockers.js';
import { toBlocker } from '../../../model/diagnosis/remedies.js';
import { groupByRoot } from '../../../model/diagnosis/root-causes.js';
import { UsageError } from '../../../model/errors.js';
import { describeReadFailures } from '../../../model/kubernetes/failures.js';
import { describe } from '../../../model/kubernetes/objects.js';
import { EXIT_CODES } from '../../../model/report/report.js';
import { MINUTE } from '../../../model/text/duration.js';
import { clusterFlags, openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import type { TargetFlags, Targets } from '../../requests/targets/form.js';
import { parseTargets } from '../../requests/targets/index.js';
import type { CommonFlags } from '../options.js';
import { print, say, withCommandsAsInvoked } from '../output.js';
import { describeExplanation } from '../views/blockers.js';

interface Flags extends CommonFlags, TargetFlags {
  minAge?: number;
}

async function explainTargets(inspector: Inspector, cluster: Cluster, targets: Targets): Promise<Explanation> {
  const { found, missing, unreadable, label, selected, warnings = [] } = targets;
  const { findings, notes } = await explainObjects(inspector, found, { ...cluster.config.guards, overrideKeep: false });
  inspector.readFailures.push(...unreadable.map(({ readFailure }) => readFailure));
  const hidden = await Promise.all(
    unreadable.map(({ wanted, readFailure }) =>
      diagnoseReadFailures(inspector, [readFailure], [{ ...wanted, uid: '' }]),
    ),
  );
  const accounts = await describeAccounts(cluster.kube, cluster.discovery, cluster.config, found);
  for (const [object, state] of accounts) {
    notes.push(`${describe(object)}: ${state}.`);
    for (const finding of findings.filter(({ subject }) => subject.uid === object.uid))
      finding.evidence = [state, ...finding.evidence];
  }
  const absent = selected && found.length + unreadable.length === 0 ? [`Nothing matches ${label}.`] : [];
  return {
    findings: mergeFindings([...hidden.flat(), ...findings]),
    notes: [...absent, ...warnings, ...missing.map((address) => `${describe(address)} does not exist.`), ...notes],
  };
}

export async function run(words: string[], flags: Flags): Promise<number> {
  const named = words.length > 0 || !!flags.filename || (flags.selector ?? flags.fieldSelector) !== undefined;
  if (flags.minAge !== undefined && (named || !flags.allNamespaces))
    throw new UsageError('--min-age applies only to -A without a target.');
  const findTargets = named ? await parseTargets(words, flags, say) : undefined;
  const cluster = await openCluster(flags, await readConfig(flags));
  const { kube, discovery, config } = cluster;
  const inspector = { ...createInspector(kube, discovery, config.controllers), inWorker: false };
  const place = flags.allNamespaces ? undefined : (flags.namespace ?? kube.access.defaultNamespace);
  const { findings, notes } = findTargets
    ? await explainTargets(inspector, cluster, await findTargets(cluster))
    : await explainEverything(inspector, place, flags.allNamespaces ? (flags.minAge ?? MINUTE) : 0);

  const audience = { clusterFlags: clusterFlags(flags), configFlags: flags.config ? ['--config', flags.config] : [] };
  const blockers = findings.map((finding) => withCommandsAsInvoked(toBlocker(finding, audience)));
  const causes = groupByRoot(findings, audience).map(withCommandsAsInvoked);
  const unverified = [
    ...describeReadFailures(inspector.readFailures),
    ...uniqueBy(inspector.unchecked, ({ what }) => what),
  ];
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
