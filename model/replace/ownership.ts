import { parseJson } from '../text/json.js';
import { isMapping, listAt, mappingAt, valueAt } from '../yaml/outline.js';
import { childrenOf, describeSteps, fieldsAt, isItem, isSame, stepsBelow, type Steps } from './managed-fields.js';
import { BOOKKEEPING, KEPT, LAST_APPLIED } from './manifest.js';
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
export interface ManagerFields {
  manager: string;
  fields: Body;
  /** An author wrote the manifest's earlier versions. `recorded` is a manager of the object's predecessor. */
  role: 'author' | 'other' | 'recorded';
}

const OURS = 'durable-teardown';
const CLIENT_SIDE_APPLY = 'kubectl-client-side-apply';
/** `kubectl edit`, `patch`, `label` and the like have other names: what they add is in no manifest. */
const WRITES_MANIFESTS = /^kubectl(-(client-side-apply|last-applied|create|replace))?$/;
export const UNKNOWN = 'an unknown manager';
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

/** The fields that a recreation carried over. The server counts them as the creator's, so the object names them itself. */
export function recordedIn(object: Body): { manager: string; steps: Steps }[] {
  return listAt(parseJson(valueAt(object, ['metadata', 'annotations', KEPT])), []).map((entry) => {
    const [manager = UNKNOWN, ...steps] = listAt(entry, []).map(String);
    return { manager, steps };
  });
}

/** Goes by name alone: a manifest may repeat a controller's values, and a controller may be the only manager. */
function claimsOf(entry: unknown): ManagerFields[] {
  const manager = String(valueAt(entry, ['manager']));
  const { 'f:stringData': asText, ...fields } = mappingAt(entry, ['fieldsV1']);
  // A server-side apply records a Secret's keys where the manifest had them.
  if (isMapping(asText)) fields['f:data'] = { ...mappingAt(fields, ['f:data']), ...asText };
  if (valueAt(entry, ['subresource'])) return [{ manager, fields, role: 'other' }];
  if (manager === OURS || WRITES_MANIFESTS.test(manager)) return [{ manager, fields, role: 'author' }];
  const { 'f:spec': spec, ...rest } = fields;
  if (manager !== 'helm' || !spec) return [{ manager, fields, role: 'other' }];
  // A chart is a manifest too, but it may generate keys, and Helm knows its objects by their metadata.
  return [
    { manager, fields: { 'f:spec': spec }, role: 'author' },
    { manager, fields: rest, role: 'other' },
  ];
}

export function claimsOn(live: Body): ManagerFields[] {
  return [
    ...listAt(live, ['metadata', 'managedFields']).flatMap(claimsOf),
    ...recordedIn(live).map(({ manager, steps }): ManagerFields => {
      return { manager, role: 'recorded', fields: steps.reduceRight<Body>((inner, step) => ({ [step]: inner }), {}) };
    }),
  ];
}

export function claimsAt(claims: readonly ManagerFields[], step: string): ManagerFields[] {
  return claims
    .filter(({ fields }) => Object.hasOwn(fields, step))
    .map((claim) => ({ ...claim, fields: mappingAt(claim.fields, [step]) }));
}

/** One path in the live object, in the manifest, and in the manifest that kubectl last applied. */
interface Place {
  steps: Steps;
  live: unknown;
  wanted: unknown;
  applied: unknown;
  claims: ManagerFields[];
}

function sortFields(place: Place, found: Ownership): void {
  const owned = place.claims.flatMap(({ fields }) => stepsBelow(fields));
  for (const [index, { step, value }] of childrenOf(place.live, owned).entries()) {
    const steps = [...place.steps, step];
    if (!isContent(steps)) continue;
    const claims = claimsAt(place.claims, step);
    const [wanted, applied] = [fieldsAt(place.wanted, step) ?? undefined, fieldsAt(place.applied, step)];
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
      // kubectl may have applied only a placeholder for this key.
      const wasApplied = isData(steps) ? isSame(applied, value) : applied !== undefined;
      // A default goes with what it is a part of. `serviceAccount` only mirrors `serviceAccountName`.
      if (isAbsent && !wasApplied && place.wanted !== undefined && step !== 'f:serviceAccount')
        found.kept.push({ ...field, manager: isData(steps) ? UNKNOWN : undefined });
    } else if (!isAbsent && isSame(wanted, applied) && claims.every(({ manager }) => manager === CLIENT_SIDE_APPLY)) {
      // kubectl sent this very value and nobody has written since, so any difference is admission's.
      if (!isSame(wanted, value)) found.kept.push(field);
    }
  }
}

/** Reads `metadata.managedFields` for what in a live object is not the manifest's to remove. */
export function readOwnership(manifest: Body, live: Body): Ownership {
  const found: Ownership = { kept: [], overwritten: [] };
  const applied = parseJson(valueAt(live, ['metadata', 'annotations', LAST_APPLIED]));
  sortFields({ steps: [], live, wanted: manifest, applied, claims: claimsOn(live) }, found);
  // A field also looks unowned where nothing was tracked, or its manager wrote another version of the kind.
  const versions = listAt(live, ['metadata', 'managedFields']).map((entry) => valueAt(entry, ['apiVersion']));
  const isTracked = versions.length > 0 && versions.every((version) => version === live.apiVersion);
  return { ...found, kept: found.kept.filter(({ manager }) => isTracked || manager !== undefined) };
}
