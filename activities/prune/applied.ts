import type { RawObject } from '../../clients/kubernetes/raw.js';
import { groupOf, type ResourceType } from '../../model/kubernetes/objects.js';
import { LAST_APPLIED } from '../../model/replace/manifest.js';
import { parseJson } from '../../model/text/json.js';
import { valueAt } from '../../model/yaml/outline.js';

export interface Authorship {
  /** The labels that nominate an object. */
  labels: readonly string[];
  /** Controllers use server-side apply too, so only these managers and kubectl count. */
  fieldManagers: readonly string[];
}

function describesItself(applied: unknown, type: ResourceType, { name, namespace }: RawObject['metadata']): boolean {
  const group = groupOf(String(valueAt(applied, ['apiVersion'])));
  return (
    // Several built-in kinds began in the group "extensions".
    (group === type.group || group === 'extensions') &&
    valueAt(applied, ['kind']) === type.kind &&
    valueAt(applied, ['metadata', 'name']) === name &&
    (!type.namespaced || valueAt(applied, ['metadata', 'namespace']) === namespace)
  );
}

/** A label only nominates. This says why a labelled object is not a prune's to delete, if it is not. */
export function whyNotApplied(type: ResourceType, { metadata }: RawObject, authorship: Authorship): string | undefined {
  const [owner] = metadata.ownerReferences ?? [];
  if (owner) return `it belongs to ${owner.kind} ${owner.name}`;
  const annotation = metadata.annotations?.[LAST_APPLIED];
  const applied = parseJson(annotation);
  if (annotation !== undefined && !describesItself(applied, type, metadata))
    return 'its last-applied annotation describes another object, so its metadata was copied';

  const entries = metadata.managedFields ?? [];
  const isApply = (entry: unknown): boolean =>
    valueAt(entry, ['operation']) === 'Apply' && valueAt(entry, ['subresource']) === undefined;
  const trusted = entries.filter(
    ({ manager = '' }) => /^kubectl(-|$)/.test(manager) || authorship.fieldManagers.includes(manager),
  );
  if (applied === undefined && !trusted.some(isApply)) {
    const manager = entries.find(isApply)?.manager;
    return manager === undefined
      ? 'it was never applied'
      : `it was applied by the field manager "${manager}", which is not among those that count`;
  }
  const foreign = authorship.labels.find(
    (label) =>
      valueAt(applied, ['metadata', 'labels', label]) !== metadata.labels?.[label] &&
      !trusted.some(({ fieldsV1 }) => valueAt(fieldsV1, ['f:metadata', 'f:labels', `f:${label}`]) !== undefined),
  );
  return foreign === undefined ? undefined : `its label ${foreign} was put on it by something else`;
}

/** Whether kubectl applied this object as itself, whoever owns it and whatever its labels. */
export function wasApplied(type: ResourceType, { metadata }: RawObject): boolean {
  const unowned = { metadata: { ...metadata, ownerReferences: [] } };
  return whyNotApplied(type, unowned, { labels: [], fieldManagers: [] }) === undefined;
}
