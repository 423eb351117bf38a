import { UsageError } from '../../../model/errors.js';
import { unknownKind, type Discovery } from '../../../model/kubernetes/discovery.js';
import { is, isNamespace, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, groupOf, slotOf, type Address, type ResourceType } from '../../../model/kubernetes/objects.js';
import { whyRemoved } from '../../../model/kubernetes/unserved-kinds.js';
import { cleanManifest } from '../../../model/replace/manifest.js';
import type { Field } from '../../../model/replace/ownership.js';
import { MOST_REPLACEMENTS, type Body } from '../../../model/replace/protocol.js';
import { valueAt } from '../../../model/yaml/outline.js';
import type { Manifest } from '../../input/manifests.js';

/** One object as a file wants it. */
export interface DesiredObject {
  address: Address;
  manifest: Body;
  /** "file:line" */
  where: string;
  /** What other managers had written into a Secret that an earlier replacement deleted, and did not create. */
  rescued?: Field[];
}

/** The kind that a CRD among the manifests defines. */
function definedBy({ kind, body }: Manifest): ResourceType[] {
  if (kind !== TYPES.crd.kind) return [];
  const text = (...path: string[]): string => String(valueAt(body, ['spec', ...path]));
  const names = { kind: text('names', 'kind'), plural: text('names', 'plural') };
  return [{ group: text('group'), version: '', ...names, namespaced: text('scope') === 'Namespaced' }];
}

/** In the order of the files, except that Namespaces and CRDs come before all that may need them. */
export function toDesiredObjects(
  manifests: readonly Manifest[],
  discovery: Discovery,
  namespaces: { given?: string; fallback: string },
): DesiredObject[] {
  if (manifests.length > MOST_REPLACEMENTS)
    throw new UsageError(
      `One command replaces at most ${MOST_REPLACEMENTS} objects, and these are ${manifests.length}.`,
    );
  const types = [...discovery.types.map(({ type }) => type), ...manifests.flatMap(definedBy)];
  const firstAt = new Map<string, string>();
  const desired = manifests.map(({ apiVersion, kind, name, namespace: own, where, body }): DesiredObject => {
    const group = groupOf(apiVersion);
    const known = types.find((type) => type.group === group && type.kind === kind);
    const removed = known ? undefined : whyRemoved(apiVersion, kind);
    if (removed) throw new UsageError(`${where}: ${removed}, so it cannot be created. Take it out of the file.`);
    if (!known) throw unknownKind(discovery, group === '' ? kind : `${kind}.${group}`, `${where}: `);
    const { given, fallback } = namespaces;
    if (known.namespaced && given !== undefined && own !== undefined && own !== given)
      throw new UsageError(`${where}: the object is in namespace ${own}, but --namespace is ${given}.`);
    // The body is written for one version, so it goes to that version's endpoint.
    const type = { ...known, version: apiVersion.slice(apiVersion.indexOf('/') + 1) };
    const address = { type, name, ...(type.namespaced && { namespace: own ?? given ?? fallback }) };
    const earlier = firstAt.get(slotOf(address));
    if (earlier) throw new UsageError(`${where}: ${describe(address)} is also at ${earlier}. Keep only one.`);
    firstAt.set(slotOf(address), where);
    return { address, where, manifest: cleanManifest(address, body) };
  });
  const goesFirst = ({ address }: DesiredObject): boolean => isNamespace(address) || is(address, TYPES.crd);
  return [...desired.filter(goesFirst), ...desired.filter((one) => !goesFirst(one))];
}

export function sourceOf({ where }: DesiredObject): string {
  const file = where.replace(/:\d+$/, '');
  return file === '<stdin>' ? '-' : file;
}
