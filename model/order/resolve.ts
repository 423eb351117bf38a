import { isConfiguration, isCustom, isNamespace, isSameProject } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import type { Names } from './facts.js';
import { wordsOf, type Reference } from './spec.js';

/** How many of a kind's last words a field's noun ends with: `store` has one of CephObjectStore. */
export function likeness(noun: string, kind: string): number {
  const words = wordsOf(kind);
  const spellings = [noun, noun.replace(/s$/, ''), noun.replace(/es$/, ''), noun.replace(/ies$/, 'y')];
  const first = words.findIndex((_, index) => spellings.some((one) => one.endsWith(words.slice(index).join(''))));
  return first < 0 ? 0 : words.length - first;
}

function likeliest(source: LiveObject, reference: Reference, candidates: readonly LiveObject[]): LiveObject[] {
  const { kind, group, noun } = reference;
  const scores = candidates.map((object) => {
    const { type } = object;
    const isTyped = type.kind.toLowerCase() === kind?.toLowerCase() && (group ?? type.group) === type.group;
    const score = kind === undefined ? likeness(noun, type.kind) : Number(isTyped);
    const isWholeKind = score === wordsOf(type.kind).length;
    if (isSameProject(source, object)) return score && score + (isWholeKind ? 0.75 : 0.5);
    // Between projects one has to be the end of the other: a gatewayClass is no IngressClass.
    const isWhole =
      isWholeKind || type.kind.toLowerCase().endsWith(noun.replace(/s$/, '')) || type.kind.toLowerCase().endsWith(noun);
    return kind !== undefined || isWhole ? score : 0;
  });
  const best = scores.reduce((high, score) => Math.max(high, score), 0);
  return candidates.filter((_, index) => best > 0 && scores[index] === best);
}

/** The objects that a reference means. `isGuess`: only the name fits, and not the kind or the namespace. */
export function resolve(
  names: Names,
  source: LiveObject,
  reference: Reference,
): { targets: LiveObject[]; isGuess?: boolean } {
  const { name, form, kind, namespace = source.namespace } = reference;
  const near = (
    namespace === undefined
      ? names.namedAnywhere(name)
      : [...names.named(name, namespace), ...names.named(name, undefined)]
  ).filter((object) => object !== source && !isNamespace(object));
  const targets = likeliest(source, reference, near);
  // Which namespace a cluster-scoped object means is up to its controller.
  const isGuess = namespace === undefined && targets.some((one) => one.namespace && !isCustom(one));
  if (targets.length > 0 || !isCustom(source) || kind !== undefined) return { targets, isGuess };

  const isKin = (object: LiveObject): boolean => object !== source && isSameProject(source, object);
  const namesakes = near.filter(
    (object) => (form !== 'bare' && isKin(object)) || (form === 'ref' && isConfiguration(object)),
  );
  if (namesakes.length > 0) return { targets: namesakes, isGuess: form !== 'ref' || namesakes.length > 1 };
  // An operator may keep such objects in its own namespace, as Argo CD does with projects.
  const far =
    reference.namespace === undefined ? likeliest(source, reference, names.namedAnywhere(name).filter(isKin)) : [];
  return { targets: far.length === 1 ? far : [], isGuess: true };
}
