import { dump } from 'js-yaml';
import { z } from 'zod';
import { compareText, groupBy } from '../collections.js';
import { isCopy } from '../kubernetes/copies.js';
import type { Discovery } from '../kubernetes/discovery.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { holdsData, is, isAutoRecreated, isCustom, isDefaultAccount, TYPES } from '../kubernetes/kinds.js';
import { describe, isTerminating, resourceName, serverUid, type LiveObject } from '../kubernetes/objects.js';
import { inKeyOrder } from '../yaml/outline.js';
import { QUOTING } from '../yaml/schemas.js';
import { hashOf } from './digest.js';
import type { Refusal } from './guards.js';
import { isAskedFor } from './plan.js';
import type { Plan } from './planner.js';
import { LAST_WAVES, waveName } from './waves.js';

export const PLAN_HEADER = { apiVersion: 'durable-teardown.dev/v1', kind: 'Plan' } as const;

const flag = z.literal(true).optional();
const text = z.string();

/** The flags that shaped the plan. */
export const savedFlags = z.object({
  helmRelease: z.array(text).optional(),
  hooks: z.literal(false).optional(),
  includeCrds: flag,
  includeClaims: flag,
  wholeCluster: text.optional(),
  except: z.array(text).optional(),
  maxObjects: z.int().positive().optional(),
  overrideKeepMarkers: flag,
  includeDependants: flag,
  allowOutsideUsers: flag,
  allowUnverified: flag,
  keepData: flag,
});

const effect = z.strictObject({ fate: text, what: text, detail: text.optional(), uid: text.optional() });
const listed = z.strictObject({
  resource: text,
  namespace: text.optional(),
  name: text,
  wave: text,
  via: text,
  uid: text,
});

export const savedPlanSchema = z.strictObject({
  apiVersion: z.literal(PLAN_HEADER.apiVersion),
  kind: z.literal(PLAN_HEADER.kind),
  cluster: text,
  target: text,
  flags: savedFlags,
  impact: z.array(effect),
  objects: z.array(listed),
  digest: text,
});

export type SavedPlan = z.infer<typeof savedPlanSchema>;
type Effect = z.infer<typeof effect>;

const CHURNING =
  /^(pods|replicationcontrollers|(replicasets|controllerrevisions)\.apps|jobs\.batch|endpointslices\.discovery\.k8s\.io)$/;
/** Each of these loses nothing. */
const HARMLESS = ['retained', 'orphaned'];

/** It covers the values alone, so comments, layout and line endings may change. */
export function digestOf(file: object): string {
  return hashOf(inKeyOrder({ ...file, digest: undefined }));
}

function effectsOf({ impact, hooks = [], unverified, accepted }: Plan): Effect[] {
  const stored = [...impact.volumes, ...impact.snapshots].map(({ fate, object, boundTo, size, handle }) => ({
    fate,
    what: object ? describe(object) : 'data',
    detail: [size, handle, boundTo && `of ${boundTo.namespace ?? ''}/${boundTo.name}`].filter(Boolean).join(', '),
    uid: object?.uid,
  }));
  return [
    ...stored,
    ...impact.loadBalancers.map(({ object }) => ({
      fate: 'deleted',
      what: `the load balancer of ${describe(object)}`,
    })),
    ...impact.external.flatMap(({ fate, finalizer, objects }) =>
      objects
        .filter(({ kind }) => kind !== TYPES.pod.kind)
        .map((object) => ({ fate, what: `what ${finalizer} guards for ${describe(object)}`, detail: object.id })),
    ),
    ...impact.inventories.map(({ fate, object, isRemote, count }) => ({
      fate,
      what: `what ${describe(object)} applied`,
      detail: isRemote ? `${count ?? 'all'} in another cluster` : undefined,
    })),
    ...hooks.map(({ event, object, digest }) => ({
      fate: 'run',
      what: `the ${event} hook ${describe(object)}`,
      detail: digest.slice(0, 12),
    })),
    ...unverified.flatMap(({ resources = [], namespace }) =>
      resources.map((resource) => ({ fate: 'unverified', what: resource, detail: namespace })),
    ),
    ...(accepted?.uids ?? []).map((uid) => ({ fate: 'broken', what: 'a user outside the plan', uid })),
  ];
}

/** Whether it has a controller that the plan deletes too. */
function isControlled({ owners }: LiveObject, planned: ReadonlySet<string>): boolean {
  return owners.some(({ controller, kind, uid }) => controller && kind !== 'Namespace' && planned.has(uid));
}

/** A new pod is no news, so a diff is better off without them. */
function isChurn(object: LiveObject, planned: ReadonlySet<string>): boolean {
  return isAutoRecreated(object) || (CHURNING.test(resourceName(object.type)) && isControlled(object, planned));
}

function sorted<Item extends object>(items: Item[]): Item[] {
  const keyed = items.map((item) => ({ item, key: Object.values(item).join('\0') }));
  return keyed.sort((a, b) => compareText(a.key, b.key)).map(({ item }) => item);
}

/** `ofReleases`: the UIDs that are targets only for as long as their Helm release owns them. */
export function formatSavedPlan(
  plan: Plan,
  about: Pick<SavedPlan, 'cluster' | 'target' | 'flags'>,
  ofReleases: ReadonlySet<string>,
): string {
  const planned = new Map(plan.objects.map((object) => [object.uid, object]));
  const uids = new Set(planned.keys());
  const objects = [...plan.order.positions].flatMap(([object, position]) => {
    const { type, namespace, name, uid } = object;
    const via = ofReleases.has(uid) ? 'release' : (planned.get(uid)?.via ?? 'target');
    if (!isAskedFor({ via }) && isChurn(object, uids)) return [];
    const wave = waveName(position === LAST_WAVES.records ? position : Math.floor(position));
    return { resource: resourceName(type), namespace, name, wave, via, uid: serverUid(object) };
  });
  const file = { ...PLAN_HEADER, ...about, impact: sorted(effectsOf(plan)), objects: sorted(objects) };
  const heading = '# For "teardown delete --plan". It also deletes Events, and the pods that these objects control.\n';
  return (
    heading + dump({ ...file, digest: digestOf(file) }, { schema: QUOTING, flowLevel: 2, lineWidth: -1, noRefs: true })
  );
}

/** Refuses all that a fresh plan would delete or destroy, and the saved one does not list. */
export function checkFresh(saved: SavedPlan, plan: Plan, discovery: Discovery): Refusal[] {
  const placeOf = ({
    resource,
    namespace = '',
    name,
  }: Pick<SavedPlan['objects'][number], 'resource' | 'namespace' | 'name'>): string =>
    [resource, namespace, name].join('/');
  const known = groupBy(saved.objects, placeOf);
  const planned = new Set(plan.objects.map(({ uid }) => uid));
  // Such as a CertificateRequest: nothing goes with it that would not show as an object of its own.
  const isDerived = (object: LiveObject): boolean =>
    !holdsData(object) && !hasThirdPartyFinalizer(object) && isCustom(object) && isControlled(object, planned);
  const isMoot = (object: LiveObject): boolean => isTerminating(object) && is(object, TYPES.pod);
  const objects = [...plan.order.positions.keys()].flatMap((object) => {
    const namesake = known.get(placeOf({ ...object, resource: resourceName(object.type) }))?.[0];
    if (namesake?.uid === serverUid(object) || isChurn(object, planned) || isDerived(object) || isMoot(object))
      return [];
    if (namesake && (resourceName(object.type) === 'endpoints' || isDefaultAccount(object))) return [];
    if (plan.leftToNamespace.has(object.uid) && isCopy(object, discovery)) return [];
    return `${describe(object)} ${namesake ? 'has been replaced by a new object of that name' : 'is not in the saved plan'}`;
  });
  const shown = new Set(saved.impact.map((one) => hashOf(inKeyOrder(one))));
  const effects = effectsOf(plan)
    .filter((one) => !HARMLESS.includes(one.fate) && !shown.has(hashOf(inKeyOrder(one))))
    .map(
      ({ fate, what, detail, uid }) =>
        `The saved plan does not show this: ${fate}: ${what}${(detail ?? uid) ? ` (${detail ?? uid ?? ''})` : ''}`,
    );
  return [...effects.sort(), ...objects.sort()].map((message) => ({ guard: 'stale-plan', message }));
}
