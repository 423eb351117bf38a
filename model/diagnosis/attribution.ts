import { describe, refOf, resourceName } from '../kubernetes/objects.js';
import { covers, mentionsAny, reaches, type Workload } from '../kubernetes/workloads.js';
import { formatDuration, SECOND } from '../text/duration.js';
import { listSome } from '../text/text.js';
import type { ControllerGuess } from './blockers.js';
import {
  findSuspects,
  profileOf,
  STRONG,
  type Clues,
  type Lease,
  type FinalizerProfile,
  type Suspect,
} from './suspects.js';

export interface Attribution {
  /** All was read, nothing points to a controller, and no account has rights to the kind by name. */
  isTraceless?: boolean;
  guess: ControllerGuess;
  workload?: Workload;
  evidence: string[];
}

// Leases are stamped by their holder's clock, which may differ from ours.
const CLOCK_SLACK_MS = 30 * SECOND;

function unknown(evidence: string): Attribution {
  return { guess: { state: 'unknown', confidence: 'unknown' }, evidence: [evidence] };
}

function because(reason: string, { evidence, ...rest }: Attribution): Attribution {
  return { ...rest, evidence: [reason, ...evidence] };
}

function describeLease({ namespace, name, expiredForMs }: Lease): string {
  const state = expiredForMs < 0 ? 'is being renewed' : `expired ${formatDuration(expiredForMs)} ago`;
  return `${describe({ kind: 'Lease', namespace, name })} ${state}`;
}

function hasExpired({ expiredForMs }: Lease): boolean {
  return expiredForMs > CLOCK_SLACK_MS;
}

/** A holder is named after its pod. The longest name wins, so that `cert-manager` is not given its injector's Lease. */
function holderName({ holder }: Lease, workloads: readonly Workload[]): string | undefined {
  return workloads
    .map(({ name }) => name)
    .filter((name) => holder.startsWith(`${name}-`))
    .sort((a, b) => b.length - a.length)[0];
}

export function describeHealth(workload: Workload): string {
  const { wanted, ready, terminating } = workload;
  const health = wanted === 0 ? 'is scaled to zero' : `has ${ready} of ${wanted} replicas ready`;
  return `${describe(workload)} ${terminating ? 'is being deleted' : health}`;
}

function judgeWorkload(
  workload: Workload,
  confidence: ControllerGuess['confidence'],
  clues: Clues,
  { words }: FinalizerProfile,
): Attribution {
  const leases = clues.leases
    .filter(({ namespace }) => namespace === workload.namespace)
    .filter((lease) => holderName(lease, clues.controllers.workloads) === workload.name)
    .sort((a, b) => a.expiredForMs - b.expiredForMs);
  // A controller signs its Events with a name of its own choosing, usually after the kind.
  const complains = clues.events.some(
    ({ complains, source }) => complains && (workload.aliases.includes(source) || mentionsAny([source], words)),
  );
  const failing = workload.ready === 0 || (leases.length > 0 && leases.every(hasExpired)) || complains;
  return {
    guess: {
      state: workload.terminating ? 'gone' : failing ? 'failing' : 'running',
      confidence,
      name: describe(workload),
      workload: refOf(workload),
    },
    workload,
    evidence: [describeHealth(workload), ...leases.slice(0, 1).map(describeLease)],
  };
}

/** Rights that an uninstalled controller left behind. */
function idleAccount({ controllers, object, complete }: Clues, { ofKind }: FinalizerProfile): string | undefined {
  if (!ofKind || !complete) return undefined;
  const inUse = new Set(controllers.workloads.map((one) => `${one.namespace ?? ''}/${one.serviceAccount}`));
  return controllers.grants
    .filter((grant) => covers(grant, object.type, 'exact') && reaches(grant, object.namespace))
    .map(({ account }) => `${account.namespace}/${account.name}`)
    .find((account) => !inUse.has(account));
}

/** No workload fits. The controller is gone, runs elsewhere, or left no trace. */
function judgeAbsence(clues: Clues, profile: FinalizerProfile): Attribution {
  const { known, presumed, words } = profile;
  const reporter = clues.events.find(({ source }) => mentionsAny([source], words))?.source;
  const named = known?.controller ?? presumed;
  const [lease] = clues.leases
    .filter((one) => holderName(one, clues.controllers.workloads) === undefined)
    .filter(({ name, holder }) => (named ? `${name} ${holder}`.includes(named) : mentionsAny([name, holder], words)))
    .sort((a, b) => a.expiredForMs - b.expiredForMs);
  if (lease && lease.expiredForMs < 0) {
    const evidence = `${describeLease(lease)} by ${lease.holder}, which is no workload that could be read: it may run outside the cluster`;
    return { guess: { state: 'running', confidence: 'possible', name: named ?? lease.holder }, evidence: [evidence] };
  }

  const idle = idleAccount(clues, profile);
  const name = named ?? reporter ?? idle ?? (lease && `the holder of Lease ${lease.name}`);
  const traces = [
    ...(lease ? [describeLease(lease)] : []),
    ...(idle ? [`ServiceAccount ${idle} may write ${resourceName(clues.object.type)}, and no workload uses it`] : []),
  ];
  if (!clues.complete) {
    const evidence = [...traces, 'Not all workloads could be read'];
    return { guess: { state: 'unknown', confidence: name ? 'possible' : 'unknown', name }, evidence };
  }
  const isWritable = clues.controllers.grants.some((grant) => covers(grant, clues.object.type, 'exact'));
  if (name === undefined)
    return { ...unknown('No workload, Lease or Event points to a controller'), isTraceless: !isWritable };
  const corroborated = known?.controller ?? (presumed && (idle ?? (lease && hasExpired(lease))));
  return {
    guess: { state: 'gone', confidence: corroborated ? 'likely' : 'possible', name },
    evidence: [
      'No Deployment, StatefulSet or DaemonSet matches it. A controller that runs outside the cluster would not show',
      ...traces,
    ],
  };
}

function judgeMapping(mapping: NonNullable<Clues['mapping']>, clues: Clues, profile: FinalizerProfile): Attribution {
  const name = `${mapping.namespace}/${mapping.name}`;
  const workload = clues.controllers.workloads.find((one) => `${one.namespace ?? ''}/${one.name}` === name);
  const missing: Attribution = {
    guess: { state: clues.complete ? 'gone' : 'unknown', confidence: 'certain', name },
    evidence: [clues.complete ? 'No such workload exists' : 'Not all workloads could be read'],
  };
  const judged = workload ? judgeWorkload(workload, 'certain', clues, profile) : missing;
  return because(`The config maps the finalizer to ${name}`, judged);
}

function listSuspects(suspects: readonly Suspect[]): string {
  const names = suspects.map(({ workload }) => describe(workload));
  return listSome(names, 3);
}

/** Which controller probably owns a finalizer, and how it is doing. */
export function attribute(clues: Clues): Attribution {
  const profile = profileOf(clues);
  if (clues.mapping) return judgeMapping(clues.mapping, clues, profile);

  const suspects = findSuspects(clues, profile);
  const eligible = suspects.filter(({ servesOthers }) => !servesOthers);
  const leaders = eligible.filter(({ weight }) => weight === eligible[0]?.weight);
  const nearby = leaders.filter(({ workload }) => workload.namespace === clues.object.namespace);
  const [best, ...tied] = nearby.length > 0 ? nearby : leaders;
  if (tied.length > 0) return unknown(`Several workloads match equally well: ${listSuspects(leaders)}`);
  if (best) {
    const judged = judgeWorkload(best.workload, best.weight >= STRONG ? 'likely' : 'possible', clues, profile);
    return because(`${describe(best.workload)} is the best match: ${best.reasons.join(', and ')}`, judged);
  }
  const absence = judgeAbsence(clues, profile);
  const others = suspects.filter(({ weight }) => weight >= STRONG);
  if (others.length > 0)
    absence.evidence.push(`Similar, but without rights in this namespace: ${listSuspects(others)}`);
  return absence;
}
