import { is, TYPES } from '../kinds.js';
import { isMapping, valueAt } from '../yaml/outline.js';
import { listAt, mappingAt } from './fields.js';
import {
  childAt,
  childrenOf,
  describeSteps,
  isItem,
  isSame,
  parseJson,
  stepsBelow,
  type Steps,
} from './managed-fields.js';
import { BOOKKEEPING, CREATED_BY, KEPT, LAST_APPLIED, type Address } from './manifest.js';
import type { Body } from './protocol.js';

/** A part of a live object that its manifest did not put there. The value may be a secret. */
export interface Field {
  steps: Steps;
  value: unknown;
  /** Its place among its siblings, since the order of a list can matter. */
  index: number;
  /** Unset for what admission or defaulting set, which no manager owns. */
  manager?: string;
}

export interface Ownership {
  /** What the manifest leaves alone. */
  kept: Field[];
  /** What another manager wrote, and the manifest gives another value. */
  overwritten: Field[];
}

/** What one field manager owns at and below some path. */
interface Claim {
  manager: string;
  fields: Body;
  /** An author wrote the manifest's earlier versions. `recorded` is a manager of the object's predecessor. */
  role: 'author' | 'other' | 'recorded';
}

const OURS = 'durable-teardown';
const CLIENT_SIDE_APPLY = 'kubectl-client-side-apply';
/** `kubectl edit`, `patch`, `label` and the like have other names: what they add is in no manifest. */
const WRITES_MANIFESTS = /^kubectl(-(client-side-apply|last-applied|create|replace))?$/;
const UNKNOWN = 'an unknown manager';
const DATA = ['f:data', 'f:binaryData'];
/** A manager that wrote one of these empty looks as if it owned it whole, like a selector. */
const DIVISIBLE = new Set([
  ...DATA,
  ...['metadata', 'labels', 'annotations', 'spec', 'resources', 'securityContext'].map((name) => `f:${name}`),
]);

export function describeField({ steps, manager = 'admission' }: Field): string {
  return `${describeSteps(steps)} (${manager})`;
}

export function isData(steps: Steps): boolean {
  return steps.length === 2 && DATA.includes(steps[0] ?? '');
}

/** An empty value under a key is a placeholder, for whoever fills it in. */
export function isLeftOut(steps: Steps, wanted: unknown): boolean {
  return wanted === undefined || wanted === null || (wanted === '' && isData(steps));
}

/** The status, finalizers and the rest of `metadata` have their own rules. */
function isContent([first, second, third = '']: Steps): boolean {
  if (first !== 'f:metadata') return !['f:apiVersion', 'f:kind', 'f:status'].includes(first ?? '');
  return (
    second === undefined || (['f:labels', 'f:annotations'].includes(second) && !BOOKKEEPING.includes(third.slice(2)))
  );
}

function countRepeated(fields: Body, live: unknown, manifest: unknown): number {
  const steps = stepsBelow(fields);
  if (steps.length === 0) return Number(live !== undefined && isSame(live, manifest));
  const counts = steps.map((step) =>
    countRepeated(mappingAt(fields, [step]), childAt(live, step), childAt(manifest, step)),
  );
  return counts.reduce((sum, count) => sum + count);
}

/**
 * Nothing records who created an object. Where it was neither kubectl nor a replacement, it is taken to be the only
 * manager, or the one whose values the manifest repeats most. In doubt there is none, and everyone's fields stay.
 */
function findCreator(address: Address, manifest: Body, live: Body, writers: readonly Claim[]): string | undefined {
  const isKnown = valueAt(live, ['metadata', 'annotations', CREATED_BY]) !== undefined;
  if (isKnown || writers.some(({ manager }) => WRITES_MANIFESTS.test(manager))) return undefined;
  const [first, second] = writers
    .filter(({ manager }) => manager !== OURS && !manager.startsWith('kubectl'))
    .map((claim) => ({ ...claim, repeated: countRepeated(claim.fields, live, manifest) }))
    .sort((a, b) => b.repeated - a.repeated);
  if (!first || (writers.length > 1 && first.repeated === (second?.repeated ?? 0))) return undefined;
  // A controller may have created the Secret and generated its keys, and those cannot be had again.
  const sharesKey = Object.keys(mappingAt(manifest, ['data'])).some(
    (key) => valueAt(first.fields, ['f:data', `f:${key}`]) !== undefined,
  );
  return sharesKey || !is(address, TYPES.secret) ? first.manager : undefined;
}

/** The fields that a recreation carried over. The server counts them as the creator's, so the object names them itself. */
export function recordedIn(object: Body): { manager: string; steps: Steps }[] {
  return listAt(parseJson(valueAt(object, ['metadata', 'annotations', KEPT])), []).map((entry) => {
    const [manager = UNKNOWN, ...steps] = listAt(entry, []).map(String);
    return { manager, steps };
  });
}

function claimsOn(address: Address, manifest: Body, live: Body): Claim[] {
  const entries = listAt(live, ['metadata', 'managedFields']);
  const toClaim = (entry: unknown): Claim => ({
    manager: String(valueAt(entry, ['manager'])),
    fields: mappingAt(entry, ['fieldsV1']),
    role: 'other',
  });
  const writers = entries.filter((entry) => !valueAt(entry, ['subresource'])).map(toClaim);
  const creator = findCreator(address, manifest, live, writers);
  const isAuthor = ({ manager }: Claim): boolean => [OURS, creator].includes(manager) || WRITES_MANIFESTS.test(manager);
  return [
    ...writers.map((claim): Claim => (isAuthor(claim) ? { ...claim, role: 'author' } : claim)),
    ...entries.filter((entry) => valueAt(entry, ['subresource'])).map(toClaim),
    ...recordedIn(live).map(({ manager, steps }): Claim => {
      return { manager, role: 'recorded', fields: steps.reduceRight<Body>((inner, step) => ({ [step]: inner }), {}) };
    }),
  ];
}

/** One path in the live object, in the manifest, and in the manifest that kubectl last applied. */
interface Place {
  steps: Steps;
  live: unknown;
  wanted: unknown;
  applied: unknown;
  claims: Claim[];
}

function sortFields(place: Place, found: Ownership): void {
  const owned = place.claims.flatMap(({ fields }) => stepsBelow(fields));
  for (const [index, { step, value }] of childrenOf(place.live, owned).entries()) {
    const steps = [...place.steps, step];
    if (!isContent(steps)) continue;
    const claims = place.claims
      .filter(({ fields }) => Object.hasOwn(fields, step))
      .map((claim) => ({ ...claim, fields: mappingAt(claim.fields, [step]) }));
    const [wanted, applied] = [childAt(place.wanted, step) ?? undefined, childAt(place.applied, step)];
    const isAbsent = isLeftOut(steps, wanted);
    const other = claims.find(({ role }) => role !== 'author');
    const field = { steps, value, index, manager: other?.manager };

    if (isItem(step) && isAbsent && claims.length > 0) {
      // What others set within an item goes with the item.
      const wasCarried = claims.some(({ role, fields }) => role === 'recorded' && stepsBelow(fields).length === 0);
      if (wasCarried || claims.every(({ role }) => role !== 'author')) found.kept.push(field);
    } else if (
      (DIVISIBLE.has(step) && isMapping(value)) ||
      claims.some(({ fields }) => stepsBelow(fields).length > 0)
    ) {
      const isOpen = DIVISIBLE.has(step) && place.wanted !== undefined;
      sortFields({ steps, live: value, wanted: wanted ?? (isOpen ? {} : undefined), applied, claims }, found);
    } else if (other) {
      if (isAbsent) found.kept.push(field);
      else if (!isSame(wanted, value)) found.overwritten.push(field);
    } else if (claims.length === 0) {
      // A default goes with what it is a part of. `serviceAccount` only mirrors `serviceAccountName`.
      if (isAbsent && applied === undefined && place.wanted !== undefined && step !== 'f:serviceAccount')
        found.kept.push({ ...field, manager: isData(steps) ? UNKNOWN : undefined });
    } else if (!isAbsent && isSame(wanted, applied) && claims.every(({ manager }) => manager === CLIENT_SIDE_APPLY)) {
      // kubectl sent this very value and nobody has written since, so any difference is admission's.
      if (!isSame(wanted, value)) found.kept.push(field);
    }
  }
}

/** Reads `metadata.managedFields` for what in a live object is not the manifest's to remove. */
export function readOwnership(address: Address, manifest: Body, live: Body): Ownership {
  const found: Ownership = { kept: [], overwritten: [] };
  const applied = parseJson(valueAt(live, ['metadata', 'annotations', LAST_APPLIED]));
  sortFields({ steps: [], live, wanted: manifest, applied, claims: claimsOn(address, manifest, live) }, found);
  // A field also looks unowned where nothing was tracked, or its manager wrote another version of the kind.
  const versions = listAt(live, ['metadata', 'managedFields']).map((entry) => valueAt(entry, ['apiVersion']));
  const isTracked = versions.length > 0 && versions.every((version) => version === live.apiVersion);
  return { ...found, kept: found.kept.filter(({ manager }) => isTracked || manager !== undefined) };
}
