import { z } from 'zod';
import type { LabelSelector } from '../kubernetes/admission.js';
import { is, TYPES } from '../kubernetes/kinds.js';
import { groupOf, type ResourceType, type ServiceRef } from '../kubernetes/objects.js';
import type { PodTraits } from '../kubernetes/workloads.js';
import { clip } from '../text/text.js';

/** A string that may be the name of another object. */
export interface Reference {
  field: string;
  name: string;
  namespace?: string;
  kind?: string;
  group?: string;
  /** What the field calls it, in lower case: `vpcsecuritygroup` for `vpcSecurityGroupIdRefs`. */
  noun: string;
  /** `ref` and `name` say that it is a reference. A `bare` field is one only if it is named like a kind. */
  form: 'ref' | 'name' | 'bare' | 'host' | 'depends-on';
  /** The object that it names is the one that needs the other. */
  backwards?: boolean;
}

export interface Selector {
  field: string;
  noun: string;
  selector: LabelSelector;
  anyNamespace: boolean;
}

/** All that is kept of an object's body. It stays in the process that read it. */
export interface Spec {
  references: Reference[];
  selectors: Selector[];
  /** The storage drivers that it names. */
  drivers: string[];
  pod?: PodTraits;
  backends?: ServiceRef[];
  hasFinished?: boolean;
  claimTemplates?: string[];
  /** What a claim asks for. */
  size?: string;
  addresses?: string[];
  /** What its finalizer does to the thing outside the cluster that it stands for. */
  external?: 'deleted' | 'orphaned';
  /** What the cloud calls that thing. */
  cloudId?: string;
}

type Fields = Record<string, unknown>;

const DEEPEST = 24;
const NOT_SPEC = new Set(['apiVersion', 'kind', 'metadata', 'status']);
const REF_WORDS = new Set(['ref', 'refs', 'reference', 'references']);
const NAME_WORDS = new Set(['name', 'names', 'id', 'ids', 'handle']);
const BACKWARDS = new Set(['claimRef', 'volumeSnapshotRef', 'volumeGroupSnapshotRef', 'consumerRef', 'by']);
/** Lists in which `name` labels the entry. */
const LABELLED = new Set(['containers', 'initContainers', 'env', 'ports', 'volumes', 'volumeMounts']);
const DRIVER_FIELD = /^(driver|provisioner|spec\.(driver|attacher)|.*\.csi\.driver|.*\/storage-provisioner)$/;
const CSI_ANNOTATION = /^(volume|snapshot\.storage)\.kubernetes\.io\/(.*-secret-name(space)?|storage-provisioner)$/;
const SERVICE_HOST = /(?:^|\/\/|@)([a-z0-9-]{1,63})(?:\.([a-z0-9-]{1,63})(\.svc[a-z.]*)?)?(:\d+)?(?:$|[/?])/;
const HOST_FIELD = /(host(name)?|server|address|endpoint|ur[il])s?$/i;
const PATH = /^([a-z0-9-]+)\/([a-z0-9.-]+)$/;

const labelsSchema = z.record(z.string(), z.string());
const requirement = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() });
const selectorSchema = z.union([
  z.strictObject({ matchLabels: labelsSchema.optional(), matchExpressions: z.array(requirement).optional() }),
  labelsSchema.transform((matchLabels) => ({ matchLabels, matchExpressions: [] })),
]);

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null;
}

function textAt(fields: Fields | undefined, key: string): string | undefined {
  const value = fields?.[key];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function wordsOf(key: string): string[] {
  return (key.replace(/IDs/g, 'Ids').match(/[A-Z0-9]+(?![a-z])|[A-Z]?[a-z0-9]+/g) ?? []).map((one) =>
    one.toLowerCase(),
  );
}

/** Splits a key such as `secretKeyRef` into what it names and how. */
function readKey(key: string): Pick<Reference, 'noun' | 'form'> {
  const words = wordsOf(key);
  let form: Reference['form'] = 'bare';
  for (let last = words.at(-1) ?? ''; ; words.pop(), last = words.at(-1) ?? '') {
    if (REF_WORDS.has(last)) form = 'ref';
    else if (NAME_WORDS.has(last)) form = form === 'bare' && last.startsWith('name') ? 'name' : form;
    else if (form !== 'ref' || (last !== 'key' && last !== 'to')) return { noun: words.join(''), form };
  }
}

/** `holders` are the objects above the value, innermost first, and `keys` the fields that lead to it. */
function referencesAt(type: ResourceType, value: string, keys: string[], [holder, outer]: Fields[]): Reference[] {
  const [key = '', parent = '', grandparent = ''] = keys.slice(-3).reverse();
  const field = clip(keys.join('.'), 100);
  const [, service, home, suffix, port] = SERVICE_HOST.exec(value) ?? [];
  const isHost = service && (suffix ?? port ?? (value.includes('://') || HOST_FIELD.test(key)));
  const hosts: Reference[] = isHost
    ? [{ field, name: service, namespace: home, kind: 'Service', group: '', noun: '', form: 'host' }]
    : [];
  // A field such as `server` may as well name an object.
  if (isHost && value !== service) return hosts;
  if (key === 'name' && LABELLED.has(parent)) return [];

  const [, prefix, name = value] = PATH.exec(value) ?? [];
  const common = { field, name, backwards: keys.some((one) => BACKWARDS.has(one)) };
  if (key !== 'name') {
    const paired = (word: string): string | undefined =>
      /name$/i.test(key) ? textAt(holder, key.replace(/name$/, word.toLowerCase()).replace(/Name$/, word)) : undefined;
    const kind = is({ type }, TYPES.claim) && key === 'volumeName' ? TYPES.volume.kind : paired('Kind');
    const namespace = prefix ?? paired('Namespace') ?? textAt(holder, `${key}Namespace`);
    // A class may name a Secret in the namespace of each claim.
    const reference = { ...common, ...readKey(key), kind, namespace: namespace?.includes('$') ? undefined : namespace };
    const beside = namespace === undefined ? textAt(holder, 'namespace') : undefined;
    return [reference, ...(beside ? [{ ...reference, namespace: beside }] : []), ...hosts];
  }
  const namespace = prefix ?? textAt(holder, 'namespace');
  const typed = textAt(holder, 'kind') || parent !== 'resourceRef' ? holder : outer;
  const kind = textAt(typed, 'kind');
  if (parent === 'dependsOn' && !kind)
    return [{ ...common, namespace, kind: type.kind, group: type.group, noun: '', form: 'depends-on' }];
  const apiVersion = textAt(typed, 'apiVersion');
  const group = textAt(typed, 'apiGroup') ?? textAt(typed, 'group') ?? (apiVersion && groupOf(apiVersion));
  // As in `vpcRef: {from: {name}}`.
  const [near, far] = [readKey(parent), readKey(grandparent)];
  const naming = near.form === 'bare' && far.form === 'ref' ? far : near;
  // A name with a key selects part of a Secret or a ConfigMap, whatever the field is called.
  return [{ ...common, ...naming, ...(textAt(holder, 'key') && { form: 'ref' }), namespace, kind, group }];
}

function selectorAt(value: Fields, keys: string[], holder: Fields | undefined): Selector[] {
  const [, subject] = /^(.*?)(?:Label)?selectors?$/i.exec(keys.at(-1) ?? '') ?? [];
  const selector =
    subject === undefined || /namespace$/i.test(subject) ? undefined : selectorSchema.safeParse(value).data;
  // One that selects everything says nothing.
  if (!selector || Object.keys(selector.matchLabels ?? {}).length + (selector.matchExpressions?.length ?? 0) === 0)
    return [];
  const anyNamespace = Object.keys(holder ?? {}).some((key) => /namespaceSelector$|CrossNamespace/i.test(key));
  return [{ field: clip(keys.join('.'), 100), noun: readKey(subject ?? '').noun, selector, anyNamespace }];
}

/** Finds the references and selectors of any kind. `isWanted` leaves out the strings that name nothing. */
export function readSpec(type: ResourceType, raw: object, isWanted: (reference: Reference) => boolean): Spec {
  const spec: Spec = { references: [], selectors: [], drivers: [] };
  function visit(value: unknown, keys: string[], holders: Fields[], depth: number): void {
    if (depth > DEEPEST) return;
    if (Array.isArray(value)) for (const item of value) visit(item, keys, holders, depth + 1);
    else if (typeof value === 'string') {
      if (DRIVER_FIELD.test(keys.join('.'))) spec.drivers.push(value);
      else spec.references.push(...referencesAt(type, value, keys, holders).filter(isWanted));
    } else if (isFields(value)) {
      spec.selectors.push(...selectorAt(value, keys, holders[0]));
      for (const [key, inner] of Object.entries(value))
        if (keys.length > 0 || !NOT_SPEC.has(key)) visit(inner, [...keys, key], [value, ...holders], depth + 1);
    }
  }
  visit(raw, [], [], 0);
  const { annotations = {} } = (raw as { metadata: { annotations?: Fields } }).metadata;
  visit(
    Object.fromEntries(Object.entries(annotations).filter(([key]) => CSI_ANNOTATION.test(key))),
    ['annotations'],
    [],
    0,
  );
  return spec;
}
