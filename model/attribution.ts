import type { ControllerGuess } from './blockers.js';
import { formatDuration } from './duration.js';
import { isCustom } from './kinds.js';
import { describe, refOf, resourceName, type Pinned } from './objects.js';
import { listSome } from './text.js';
import { knownFinalizer } from './well-known.js';
import { cluesFor, covers, grantsOf, mentionsAny, reaches, type Controllers, type Workload } from './workloads.js';

export interface Lease {
  namespace?: string;
  name: string;
  holder: string;
  /** Negative while it is held. */
  expiredForMs: number;
}

export interface Clues {
  object: Pinned;
  finalizer: string;
  /** The field manager that added the finalizer. */
  manager?: string;
  mapping?: { namespace: string; name: string };
  /** Recent Events about the object. */
  events: { source: string; warning: boolean; message: string }[];
  leases: Lease[];
  controllers: Controllers;
  /** Whether the workloads of all namespaces could be read. */
  complete: boolean;
}

export interface Attribution {
  guess: ControllerGuess;
  workload?: Workload;
  evidence: string[];
}

/** Tools that write on someone else's behalf, and default names that many programs share. */
const ANONYMOUS =
  /^(kubectl|helm|manager$|main$|operator$|controller$|go-http|node(-fetch)?$|undici|axios|curl|python|openapi|unknown|before-first|argocd|kustomize-c|terraform|hashicorp|pulumi|mozilla|k9s|kapp$|durable-teardown)/i;

const STRONG = 2;

function siteOf(domain: string): string {
  return domain.split('.').slice(-2).join('.');
}

/** A finalizer from another domain says nothing about the controller of the kind, nor the other way round. */
function belongsToKind({ object, finalizer }: Clues): boolean {
  const [domain = ''] = finalizer.split('/');
  return isCustom(object) && (!domain.includes('.') || siteOf(domain) === siteOf(object.type.group));
}

function namesFor(clues: Clues): { exact: Map<string, string>; words: string[] } {
  const { finalizer, manager, events, object } = clues;
  const exact = new Map<string, string>();
  const related = belongsToKind(clues);
  for (const { source } of related ? events : []) {
    if (source && !ANONYMOUS.test(source)) exact.set(source, 'it reports Events on the object');
  }
  for (const name of knownFinalizer(finalizer)?.controllers ?? []) exact.set(name, 'the finalizer is well known');
  if (manager && !ANONYMOUS.test(manager)) exact.set(manager, 'it added the finalizer');
  return { exact, words: cluesFor(related ? object.type : undefined, [finalizer]) };
}

function weigh(
  workload: Workload,
  clues: Clues,
  names: ReturnType<typeof namesFor>,
): { weight: number; reasons: string[] } {
  const { object, controllers, manager } = clues;
  const grants = grantsOf(workload, controllers).filter((grant) => covers(grant, object.type, 'exact'));
  const permitted = grants.some((grant) => reaches(grant, object.namespace));
  const signs: [number, string][] = [...names.exact]
    .filter(([name]) => workload.aliases.includes(name))
    .map(([name, reason]) => [name === manager ? STRONG + 1 : STRONG, reason]);
  if (permitted && belongsToKind(clues)) signs.push([1, `it may write ${resourceName(object.type)}`]);
  if (signs.every(([weight]) => weight < STRONG) && mentionsAny(workload.aliases, names.words))
    signs.push([1, 'its name fits']);
  // Rights over the kind that stop short of this namespace mark another installation of the same operator.
  const servesOthers = grants.length > 0 && !permitted && workload.namespace !== object.namespace;
  const weight = signs.reduce((sum, [one]) => sum + one, 0);
  return { weight: servesOthers ? -weight : weight, reasons: signs.map(([, reason]) => reason) };
}

function describeLease({ namespace, name, expiredForMs }: Lease): string {
  const state = expiredForMs < 0 ? 'is being renewed' : `expired ${formatDuration(expiredForMs)} ago`;
  return `${describe({ kind: 'Lease', namespace, name })} ${state}`;
}

function judgeWorkload(workload: Workload, confidence: ControllerGuess['confidence'], clues: Clues): Attribution {
  const leases = clues.leases.filter(
    ({ namespace, holder }) => namespace === workload.namespace && holder.startsWith(`${workload.name}-`),
  );
  const complaint = clues.events.find(({ warning, source }) => warning && workload.aliases.includes(source));
  const leaderless = leases.length > 0 && leases.every(({ expiredForMs }) => expiredForMs > 0);
  const failing = workload.ready === 0 || leaderless || complaint !== undefined;
  const health =
    workload.wanted === 0 ? 'is scaled to zero' : `has ${workload.ready} of ${workload.wanted} replicas ready`;
  return {
    guess: {
      state: workload.terminating ? 'gone' : failing ? 'failing' : 'running',
      confidence,
      name: describe(workload),
      workload: refOf(workload),
    },
    workload,
    evidence: [
      `${describe(workload)} ${workload.terminating ? 'is being deleted' : health}`,
      ...leases.slice(0, 1).map(describeLease),
    ],
  };
}

function judgeAbsence(clues: Clues, names: ReturnType<typeof namesFor>): Attribution {
  const { object, controllers, finalizer, manager } = clues;
  const named = manager && names.exact.has(manager) ? manager : [...names.exact.keys()].at(-1);
  const leases = clues.leases.filter(
    ({ name, holder }) =>
      (named !== undefined && `${name} ${holder}`.includes(named)) || mentionsAny([name], names.words),
  );
  const live = leases.find(({ expiredForMs }) => expiredForMs < 0);
  if (live) {
    const evidence = [
      `${describeLease(live)} by ${live.holder}, which is no workload that could be read. It may run outside the cluster`,
    ];
    return { guess: { state: 'running', confidence: 'possible', name: named ?? live.holder }, evidence };
  }
  const inUse = new Set(
    controllers.workloads.map(({ namespace, serviceAccount }) => `${namespace ?? ''}/${serviceAccount}`),
  );
  const idle = controllers.grants
    .filter((grant) => belongsToKind(clues) && covers(grant, object.type, 'exact') && reaches(grant, object.namespace))
    .map(({ account }) => `${account.namespace}/${account.name}`)
    .find((account) => !inUse.has(account));
  const traces = [
    ...leases.slice(0, 1).map(describeLease),
    ...(idle && clues.complete
      ? [`ServiceAccount ${idle} may write ${resourceName(object.type)}, and no workload uses it`]
      : []),
  ];
  const name = named ?? (traces.length > 0 ? (idle ?? leases[0]?.name) : undefined);
  if (name === undefined)
    return {
      guess: { state: 'unknown', confidence: 'unknown' },
      evidence: ['No workload, Lease or Event points to a controller'],
    };
  if (!clues.complete) {
    return {
      guess: { state: 'unknown', confidence: 'possible', name },
      evidence: [...traces, 'Not all workloads could be read'],
    };
  }
  const corroborated = named !== undefined && (traces.length > 0 || knownFinalizer(finalizer) !== undefined);
  return {
    guess: { state: 'gone', confidence: corroborated ? 'likely' : 'possible', name },
    evidence: [
      `No Deployment, StatefulSet or DaemonSet that could serve it is ${name}. A controller outside the cluster would not show`,
      ...traces,
    ],
  };
}

/** Which controller probably owns a finalizer, and how it is doing. */
export function attribute(clues: Clues): Attribution {
  const { mapping, controllers, object } = clues;
  const because = (reasons: string[], { evidence, ...rest }: Attribution): Attribution => ({
    ...rest,
    evidence: [...reasons, ...evidence],
  });
  if (mapping) {
    const name = `${mapping.namespace}/${mapping.name}`;
    const workload = controllers.workloads.find(
      (one) => one.namespace === mapping.namespace && one.name === mapping.name,
    );
    const missing: Attribution = {
      guess: { state: clues.complete ? 'gone' : 'unknown', confidence: 'certain', name },
      evidence: [clues.complete ? 'No such workload exists' : 'Not all workloads could be read'],
    };
    return because(
      [`The config maps the finalizer to ${name}`],
      workload ? judgeWorkload(workload, 'certain', clues) : missing,
    );
  }

  const names = namesFor(clues);
  const weighed = controllers.workloads.map((workload) => ({ workload, ...weigh(workload, clues, names) }));
  const top = weighed.reduce((best, { weight }) => Math.max(best, weight), 1);
  const leaders = weighed.filter(({ weight }) => weight === top);
  const nearby = leaders.filter(({ workload }) => workload.namespace === object.namespace);
  const [best, ...rivals] = nearby.length > 0 ? nearby : leaders;
  if (best && rivals.length === 0) {
    const judged = judgeWorkload(best.workload, top >= STRONG ? 'likely' : 'possible', clues);
    return because([`${describe(best.workload)} is the best match: ${best.reasons.join(', and ')}`], judged);
  }
  const list = (candidates: typeof weighed): string =>
    listSome(
      candidates.map(({ workload }) => describe(workload)),
      3,
    );
  if (best)
    return {
      guess: { state: 'unknown', confidence: 'unknown' },
      evidence: [`Several workloads match equally well: ${list(leaders)}`],
    };
  const others = weighed.filter(({ weight }) => weight <= -STRONG);
  const absence = judgeAbsence(clues, names);
  if (others.length > 0) absence.evidence.push(`Similar, but without rights in this namespace: ${list(others)}`);
  return absence;
}
