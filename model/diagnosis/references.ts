import { is, isConfiguration, isCustom, isNamespace, isSameProject, TYPES } from '../kubernetes/kinds.js';
import { resourceName, type LiveObject, type ResourceType } from '../kubernetes/objects.js';
import { indexNames } from '../order/facts.js';
import { likeness, resolve } from '../order/resolve.js';
import type { Reference } from '../order/spec.js';

const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;
/** Fields for what a controller writes, or for what lives in a cloud or in another cluster. */
const NOT_NEEDED = /\b(write|publish)[A-Z]|\b(remoteRef|healthChecks|patches|ignoreDifferences)\b/;
const CLOUD_PARAMETER = /\b(for|init)Provider\b/;

function isKin(one: ResourceType, other: ResourceType): boolean {
  return isSameProject({ type: one }, { type: other });
}

/** How many labels two API groups share, from the right. */
function closeness(one: ResourceType, other: ResourceType): number {
  const theirs = other.group.split('.').reverse();
  const ours = one.group.split('.').reverse();
  const first = ours.findIndex((label, index) => label !== theirs[index]);
  return first < 0 ? ours.length : first;
}

function withHighest(types: readonly ResourceType[], score: (type: ResourceType) => number): ResourceType[] {
  const best = Math.max(1, ...types.map(score));
  return types.filter((type) => score(type) === best);
}

/**
 * The kinds that a string surely refers to, the plainest first. The graph can be bolder, since it has an object of that
 * name to go by. Without one, `secret: hunter2` may be a password and `bucketName: logs` may be in a cloud.
 */
export function kindsMeant(
  source: ResourceType,
  reference: Reference,
  served: readonly ResourceType[],
): ResourceType[] {
  const { field, name, namespace, kind, group, noun, form } = reference;
  if (![name, namespace ?? name].every((one) => OBJECT_NAME.test(one)) || NOT_NEEDED.test(field)) return [];
  if (kind !== undefined)
    return served.filter(
      (type) =>
        type.kind === kind &&
        !isNamespace({ type }) &&
        (group === undefined ? !isCustom({ type }) || isKin(source, type) : type.group === group),
    );
  if (resourceName(source) === 'applications.argoproj.io' && field === 'spec.project')
    return served.filter((type) => resourceName(type) === 'appprojects.argoproj.io');
  if (form !== 'ref' && (form !== 'name' || CLOUD_PARAMETER.test(field))) return [];
  const plausible = served.filter((type) =>
    isConfiguration({ type }) ? noun.includes(type.kind.toLowerCase()) : form === 'ref' && isKin(source, type),
  );
  const alike = withHighest(plausible, (type) => likeness(noun, type.kind));
  // Each of Crossplane's providers has a ProviderConfig of its own.
  const nearest = withHighest(alike, (type) => closeness(source, type));
  return [
    ...alike.filter((type) => isConfiguration({ type })),
    ...nearest.sort((a, b) => a.kind.length - b.kind.length),
  ];
}

/** The kinds whose objects could hold this one by naming it, the likeliest first. */
export function kindsThatMayHold(object: LiveObject, served: readonly ResourceType[]): ResourceType[] {
  const domains = object.finalizers.map((finalizer) => ({
    ...object.type,
    group: finalizer.replace(/\/.*/, '').replace(/\.kubernetes\.io$/, '.k8s.io'),
  }));
  const relatives = [object.type, ...domains];
  const nearness = (type: ResourceType): number => Math.max(...relatives.map((one) => closeness(one, type)));
  // A claim may be cloned or restored from a claim or a snapshot.
  const isSource = is(object, TYPES.claim) || object.type.kind === 'VolumeSnapshot';
  return served
    .filter((type) => relatives.some((one) => isKin(one, type)) || (isSource && is({ type }, TYPES.claim)))
    .sort((a, b) => nearness(b) - nearness(a));
}

/** Whether the graph would draw an edge from `source` to `target`, on more than a shared name. */
export function refersTo(
  source: LiveObject,
  reference: Reference,
  target: LiveObject,
  served: readonly ResourceType[],
): boolean {
  const { kind, noun, backwards } = reference;
  const { targets, isGuess } = resolve(indexNames([target]), source, reference);
  if (backwards || isGuess || targets.length === 0 || source.uid === target.uid) return false;
  const fits = (type: ResourceType): boolean => likeness(noun, type.kind) > 0;
  return kind !== undefined || fits(target.type) || !served.some(fits);
}
