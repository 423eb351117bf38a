import { unique } from '../collections.js';
import { homeOf } from '../kubernetes/kinds.js';
import { describe, refOf, resourceName, type Address, type ObjectIdentity } from '../kubernetes/objects.js';
import { clip, shellCommand } from '../text/text.js';
import { READ_ONLY, type Blocker, type Finding, type Remedy } from './blockers.js';

export interface Follower {
  teardownId: string;
  temporalFlags: string[];
  /** The finalizer that a skip releases, where the teardown is a rule's cleanup. */
  behind?: { object: ObjectIdentity; finalizer: string };
}

/** Who reads a suggestion: someone following a teardown, or someone who ran `explain`. */
export type Audience = Follower | { clusterFlags: string[]; configFlags?: string[] };

export const REASON_PLACEHOLDER = 'say why';
const MOST_EVIDENCE = 8;
const MOST_PARTICULARS = 7;
const MOST_NAMESPACES = 20;

function targetWords({ type, namespace, name }: Address): string[] {
  return [`${resourceName(type)}/${name}`, ...(namespace ? ['-n', namespace] : [])];
}

export function kubectl(verb: string, object: Address, risk: string, ...flags: string[]): Remedy {
  return { words: ['kubectl', ...verb.split(' '), ...targetWords(object), ...flags], risk };
}

export function inspect(object: Address): Remedy {
  return kubectl('describe', object, READ_ONLY);
}

/** A `kubectl` command that only reads, and names no one object. */
export function lookAt(...words: string[]): Remedy {
  return { words: ['kubectl', ...words], risk: READ_ONLY };
}

export function mergePatch(object: Address, risk: string, patch: object): Remedy {
  return kubectl('patch', object, risk, '--type', 'merge', '-p', JSON.stringify(patch));
}

export function drastic(remedy: Remedy): Remedy {
  return { ...remedy, drastic: true };
}

export function teardownOf(objects: readonly Address[], risk: string, ...flags: string[]): Remedy {
  const [only] = objects;
  const targets =
    only && objects.length === 1
      ? targetWords(only)
      : objects.map(({ type, namespace, name }) => [resourceName(type), namespace, name].filter(Boolean).join('/'));
  return { words: ['teardown', 'delete', ...targets, ...flags], risk };
}

/** For a refusal that is to be respected, and that only someone else can lift. */
export function askAgain(object: Address, once: string): Remedy {
  return { words: ['teardown', 'explain', ...targetWords(object)], risk: `${READ_ONLY} Asks again, once ${once}.` };
}

function signalWords(teardownId: string, flags: readonly string[], name: string, input?: object): string[] {
  const payload = input ? ['--input', JSON.stringify(input)] : [];
  return ['temporal', 'workflow', 'signal', ...flags, '--workflow-id', teardownId, '--name', name, ...payload];
}

export function approveRemedies(teardownId: string, flags: readonly string[], plan: string, risk: string): Remedy[] {
  return [
    { words: ['teardown', 'approve', teardownId, '--plan', plan], risk },
    { words: signalWords(teardownId, flags, 'approve', { plan }), risk: `The same, as a plain signal. ${risk}` },
  ];
}

/** The way out by force, for the subject of a finding, or for the targets that stand for all with the same root. */
export function forceRemedies(finding: Finding, targets: readonly Address[] = [finding.subject]): Remedy[] {
  const { cause, finalizer, mayLeak } = finding;
  if (mayLeak === undefined) return [];
  if (cause === 'node-unreachable') {
    const risk = 'Forces nothing yet: it blocks, and prints the release that force-deletes each pod, with its risk.';
    return [teardownOf(targets, risk, '--stuck-after', '1s', '--timeout', '15s')];
  }
  return finalizer ? [teardownOf(targets, mayLeak, '--release-finalizer', finalizer, '--stuck-after', '10s')] : [];
}

function riskOfSkip(behind: Follower['behind']): string {
  if (!behind) return 'Leaves this behind, with its namespace, CRD and owners. The teardown ends incomplete.';
  return `Removes ${behind.finalizer} from ${describe(behind.object)} although its cleanup is unfinished. What is skipped may leak, and the teardown ends forced.`;
}

function decisionRemedies(finding: Finding, { teardownId, temporalFlags, behind }: Follower): Remedy[] {
  const { cause, finalizer, mayLeak, subject } = finding;
  const { uid } = subject;
  const reason = REASON_PLACEHOLDER;
  const command = (verb: string, risk: string, ...flags: string[]): Remedy => ({
    words: ['teardown', verb, teardownId, ...flags],
    risk,
  });
  const gentle = [
    command('retry', 'Checks again now. Forces nothing.'),
    command('skip', riskOfSkip(behind), ...(uid ? ['--uid', uid] : []), '--reason', reason),
  ];
  if (mayLeak === undefined) return gentle;
  const [flags, input] =
    cause === 'node-unreachable'
      ? [['--pod-uid', uid], { podUid: uid, reason }]
      : [['--finalizer', finalizer ?? '', '--uid', uid], { finalizer, uid, reason }];
  return [
    ...gentle,
    command('release', mayLeak, ...flags, '--reason', reason),
    {
      words: signalWords(teardownId, temporalFlags, 'release', input),
      risk: `The same, as a plain signal. ${mayLeak}`,
    },
  ];
}

export function renderRemedies(remedies: readonly Remedy[], audience: Audience): Pick<Blocker, 'next' | 'risks'> {
  const { clusterFlags = [], configFlags = [] } = 'clusterFlags' in audience ? audience : {};
  const ordered = [...remedies.filter((one) => !one.drastic), ...remedies.filter((one) => one.drastic)];
  return {
    // Without the config, a suggested teardown would run without its guards.
    next: ordered.map(({ words }) =>
      shellCommand([...words, ...clusterFlags, ...(words[0] === 'teardown' ? configFlags : [])]),
    ),
    risks: ordered.map(({ risk }) => risk),
  };
}

export function namespacesHeldUp(findings: readonly Finding[]): string[] {
  return unique(findings.flatMap(({ holdsUp }) => holdsUp.flatMap((object) => homeOf(object) ?? []))).sort();
}

export function evidenceLine(text: string): string {
  return clip(text.trim().replace(/\s*\n\s*/g, ' '), 400);
}

export function toBlocker(finding: Finding, audience: Audience): Blocker {
  const { cause, subject, finalizer, message, evidence, controller, related, mayLeak, remedies } = finding;
  const particulars = finding.particulars?.slice(0, MOST_PARTICULARS) ?? [];
  const inWorkflow = 'teardownId' in audience;
  const lastResorts = inWorkflow ? decisionRemedies(finding, audience) : forceRemedies(finding);
  return {
    cause,
    object: refOf(subject),
    resource: subject.type.plural,
    finalizer,
    message: clip(message, 900),
    evidence: [...evidence.slice(0, 1), ...particulars, ...evidence.slice(1, MOST_EVIDENCE)].map(evidenceLine),
    ...renderRemedies([...remedies, ...lastResorts], audience),
    namespaces: namespacesHeldUp([finding]).slice(0, inWorkflow ? MOST_NAMESPACES : undefined),
    controller,
    related: related?.slice(0, MOST_EVIDENCE),
    mayLeak,
    plan: finding.approval?.plan,
  };
}
