import { groupBy } from '../collections.js';
import { isCustom } from '../kubernetes/kinds.js';
import { resourceName, type ObjectIdentity } from '../kubernetes/objects.js';
import {
  cluesFor,
  covers,
  mentionsAny,
  reaches,
  type Controllers,
  type Grant,
  type Workload,
} from '../kubernetes/workloads.js';
import { knownFinalizer, type KnownFinalizer } from './well-known.js';

export interface Lease {
  namespace?: string;
  name: string;
  holder: string;
  /** Negative while it is held. */
  expiredForMs: number;
}

export interface Clues {
  object: ObjectIdentity;
  finalizer: string;
  /** The field manager that added the finalizer. */
  manager?: string;
  mapping?: { namespace: string; name: string };
  /** Recent Events about the object. `complains` marks a warning since its deletion was requested. */
  events: { source: string; complains: boolean }[];
  leases: Lease[];
  controllers: Controllers;
  /** Whether the workloads of all namespaces could be read. */
  complete: boolean;
}

/** What the clues say about the controller, before any workload is looked at. */
export interface FinalizerProfile {
  known?: KnownFinalizer;
  /** The field manager, if its name can identify a program. */
  manager?: string;
  /** The same, if it also sounds like a controller. Any script can create an object with a finalizer in place. */
  presumed?: string;
  /** Whether the finalizer belongs to the controller of the object's kind. */
  ofKind: boolean;
  /** Words that its name is likely to have. */
  words: string[];
}

export interface Suspect {
  workload: Workload;
  weight: number;
  reasons: string[];
  /** Its rights over the kind stop short of this namespace, which marks another installation of the same operator. */
  servesOthers: boolean;
}

export const STRONG = 2;
const DECISIVE = 4;

/** Tools that write on someone else's behalf. */
const TOOL =
  /^(kubectl|helm|argocd|kustomize-c|terraform|hashicorp|pulumi|mozilla|go-http|undici|axios|curl|python|openapi|okhttp|fabric8|before-first|durable-teardown|kube-(apiserver|controller-manager)$)/i;
/** Default names that many programs share. */
const SHARED_NAME =
  /^(manager|main|operator|controller|provider|app|server|unknown|node(-fetch)?|java|kopf|ansible-operator|oc|k9s|kapp|flux|headlamp|dashboard)$/i;
const CONTROLLER_NAME = /operator|controller|manager|provider|provisioner|reconciler/;

function identifies(name: string): boolean {
  return name !== '' && !TOOL.test(name) && !SHARED_NAME.test(name);
}

function siteOf(domain: string): string {
  return domain.split('.').slice(-2).join('.');
}

export function profileOf({ object, finalizer, manager = '' }: Clues): FinalizerProfile {
  const known = knownFinalizer(finalizer, object.type.group);
  const [domain = ''] = finalizer.split('/');
  // A finalizer from another domain says nothing about the controller of the kind, nor the other way round.
  const sameDomain = !domain.includes('.') || siteOf(domain) === siteOf(object.type.group);
  const ofKind = isCustom(object) && (sameDomain || known?.framework !== undefined);
  const words = cluesFor(ofKind ? object.type : undefined, known?.framework ? [] : [finalizer]);
  if (!identifies(manager)) return { known, ofKind, words };
  const presumed = CONTROLLER_NAME.test(manager) || mentionsAny([manager], words) ? manager : undefined;
  return { known, manager, presumed, ofKind, words };
}

/** Helm puts the release's name in front of a workload's own. */
function isCalled({ aliases }: Workload, name: string): boolean {
  return aliases.some((alias) => alias === name || alias.endsWith(`-${name}`));
}

function weigh(
  workload: Workload,
  allGrants: readonly Grant[],
  clues: Clues,
  profile: FinalizerProfile,
): Suspect | undefined {
  const { object, events } = clues;
  const { known, manager, presumed, ofKind, words } = profile;
  if (known?.controller !== undefined && !isCalled(workload, known.controller)) return undefined;
  if (known?.framework && !workload.aliases.some((alias) => known.framework?.test(alias))) return undefined;

  const grants = allGrants.filter((grant) => covers(grant, object.type, 'exact'));
  const here = grants.filter((grant) => reaches(grant, object.namespace));
  const writes = ofKind && here.length > 0;
  const subresources = [`${object.type.plural}/status`, `${object.type.plural}/finalizers`];
  const reconciles = writes && here.some(({ resources }) => resources.some((one) => subresources.includes(one)));
  const nameFits = mentionsAny(workload.aliases, words);
  const added = manager !== undefined && isCalled(workload, manager);
  // Policy engines and backup tools report on objects too.
  const reports = (writes || nameFits) && events.some(({ source }) => identifies(source) && isCalled(workload, source));

  if (!added && !reports && known?.controller === undefined) {
    const looksLikeController = reconciles || workload.aliases.some((alias) => CONTROLLER_NAME.test(alias));
    const servesOtherKinds =
      ofKind &&
      grants.length === 0 &&
      allGrants.some(({ groups }) =>
        groups.some((group) => group !== '*' && isCustom({ type: { ...object.type, group } })),
      );
    // Where another program is known to have added the finalizer, one weak sign is not enough to overrule that.
    const outranked = presumed !== undefined && !(writes && (nameFits || reconciles));
    if (!looksLikeController || servesOtherKinds || outranked) return undefined;
  }

  const signs: [boolean, number, string][] = [
    [added, DECISIVE, 'it added the finalizer'],
    [known?.controller !== undefined, DECISIVE, 'the finalizer is well known'],
    [reports, STRONG, 'it reports Events on the object'],
    [
      writes,
      reconciles ? STRONG : 1,
      `it may write ${resourceName(object.type)}${reconciles ? ' and their status' : ''}`,
    ],
    [nameFits && !added && known?.controller === undefined, 1, 'its name fits'],
  ];
  const seen = signs.filter(([holds]) => holds);
  if (seen.length === 0) return undefined;
  return {
    workload,
    weight: seen.reduce((sum, [, weight]) => sum + weight, 0),
    reasons: seen.map(([, , reason]) => reason),
    servesOthers: grants.length > 0 && here.length === 0 && workload.namespace !== object.namespace,
  };
}

/** The workloads that could own the finalizer, likeliest first. */
export function findSuspects(clues: Clues, profile: FinalizerProfile): Suspect[] {
  const { workloads, grants } = clues.controllers;
  const byAccount = groupBy(grants, ({ account }) => `${account.namespace}/${account.name}`);
  const grantsOf = ({ namespace = '', serviceAccount }: Workload): Grant[] =>
    byAccount.get(`${namespace}/${serviceAccount}`) ?? [];
  return workloads
    .flatMap((workload) => weigh(workload, grantsOf(workload), clues, profile) ?? [])
    .sort((a, b) => b.weight - a.weight);
}
