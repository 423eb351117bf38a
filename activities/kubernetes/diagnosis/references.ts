import { toLive, type RawObject } from '../../../clients/kubernetes/raw.js';
import { hasSpec, toSpec } from '../../../clients/kubernetes/specs.js';
import { groupBy, uniqueBy } from '../../../model/collections.js';
import { kindsMeant, kindsThatMayHold, refersTo } from '../../../model/diagnosis/references.js';
import { storedTypes } from '../../../model/kubernetes/discovery.js';
import { RequestError } from '../../../model/kubernetes/failures.js';
import { is, isCustom, isWorkload, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, resourceName, type LiveObject, type ResourceType } from '../../../model/kubernetes/objects.js';
import type { Reference } from '../../../model/order/spec.js';
import { liveQuery, type Reading } from '../reader.js';
import type { Inspector } from './inspector.js';

/** An object, and the field by which it is tied to another. */
export interface Holder {
  object: LiveObject;
  field: string;
}

const MOST_KINDS = 20;

function servedTypes(inspector: Inspector): Promise<ResourceType[]> {
  return inspector.once('types', () => Promise.resolve(storedTypes(inspector.discovery)));
}

/** Items by name, or undefined where they could not be read. References only add evidence, so this never fails. */
function lookUpOnce<Item>(
  inspector: Inspector,
  key: string,
  read: () => Promise<Reading<Item>>,
  nameOf: (item: Item) => string,
): Promise<Map<string, Item[]> | undefined> {
  return inspector.once(`lookup/${key}`, async () => {
    const unchecked = (why: string): void => void inspector.unchecked.push({ what: 'some references', why });
    if (inspector.takeLookup()) {
      try {
        const { items, readFailures } = await read();
        inspector.readFailures.push(...readFailures);
        if (readFailures.length === 0) return groupBy(items, nameOf);
      } catch (error) {
        if (!(error instanceof RequestError)) throw error;
        unchecked(error.message);
      }
    } else unchecked('there are too many to follow each');
    return undefined;
  });
}

async function findNamed(
  inspector: Inspector,
  source: LiveObject,
  { name, kind, namespace: given }: Reference,
  type: ResourceType,
): Promise<LiveObject[] | undefined> {
  // An operator may keep such objects in its own namespace, as Argo CD does with projects.
  const home = given ?? (isCustom({ type }) && kind === undefined ? undefined : source.namespace);
  const namespace = type.namespaced ? home : undefined;
  const isAnywhere = type.namespaced && namespace === undefined;
  async function read(): Promise<Reading<LiveObject>> {
    if (isAnywhere) return inspector.reader.list(liveQuery(type), [], true);
    const { items, readFailures } = await inspector.reader.get({ type, namespace, name }, false);
    return { items: items.map((raw) => toLive(type, raw)), readFailures };
  }
  const key = [resourceName(type), ...(isAnywhere ? [] : [namespace, name])].join('/');
  const byName = await lookUpOnce(inspector, key, read, (one) => one.name);
  return byName && (byName.get(name) ?? []);
}

/** What an object's spec names and is known to be gone, and the users that it names, as a Usage does with `by`. */
export async function followReferences(
  inspector: Inspector,
  object: LiveObject,
  raw: RawObject,
): Promise<{ lost: string[]; users: Holder[] }> {
  const served = await servedTypes(inspector);
  // A volume's claim may have a successor of the same name.
  const isWanted = ({ backwards }: Reference): boolean => !backwards || !is(object, TYPES.volume);
  const references = hasSpec(object) && !isWorkload(object) ? toSpec(object.type, raw, isWanted).references : [];
  // One string may be read in two ways, and is lost only if neither finds anything.
  const parts = [...groupBy(references, ({ field, name }) => `${field}/${name}`).values()].map(async (readings) => {
    const meant = readings.flatMap((one) => kindsMeant(object.type, one, served).map((type) => ({ one, type })));
    const [first] = meant;
    if (!first || meant.length > MOST_KINDS) return { lost: [], users: [] };
    const { field, name, namespace, backwards } = first.one;
    const found = await Promise.all(meant.map(({ one, type }) => findNamed(inspector, object, one, type)));
    if (backwards)
      return { lost: [], users: found.flatMap((some = []) => some.map((one) => ({ object: one, field }))) };
    const address = { type: first.type, name, namespace: first.type.namespaced ? namespace : undefined };
    return { lost: found.every((some) => some?.length === 0) ? [`${describe(address)} (${field})`] : [], users: [] };
  });
  const all = await Promise.all(parts);
  return { lost: all.flatMap(({ lost }) => lost), users: all.flatMap(({ users }) => users) };
}

/** The objects of its project, or of its finalizers' projects, whose spec still names this one. */
export async function findHolders(inspector: Inspector, object: LiveObject): Promise<Holder[]> {
  const served = await servedTypes(inspector);
  const kinds = await inspector.once(`holders/${resourceName(object.type)}/${object.finalizers.join()}`, () =>
    Promise.resolve(kindsThatMayHold(object, served).slice(0, MOST_KINDS)),
  );
  const parts = kinds.map(async (type) => {
    const namespace = type.namespaced ? object.namespace : undefined;
    const keep = (raw: RawObject): { source: LiveObject; reference: Reference }[] => {
      const source = toLive(type, raw);
      const { references } = toSpec(type, raw, ({ name }) => name.length <= 253);
      return references.map((reference) => ({ source, reference }));
    };
    const read = async (): Promise<Reading<ReturnType<typeof keep>[number]>> => {
      const reading = await inspector.reader.list({ type, full: true, keep }, namespace ? [namespace] : [], !namespace);
      return { ...reading, items: reading.items.flat() };
    };
    const key = `specs/${resourceName(type)}/${namespace ?? ''}`;
    const byName = await lookUpOnce(inspector, key, read, ({ reference }) => reference.name);
    return (byName?.get(object.name) ?? [])
      .filter(({ source, reference }) => refersTo(source, reference, object, served))
      .map(({ source, reference }) => ({ object: source, field: reference.field }));
  });
  return uniqueBy((await Promise.all(parts)).flat(), (holder) => holder.object.uid);
}
