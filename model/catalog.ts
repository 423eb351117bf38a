import { UsageError } from './errors.js';
import type { Gap } from './gaps.js';
import { is, isCustom } from './kinds.js';
import { apiVersionOf, groupOf, resourceName, type LiveObject, type ResourceType } from './objects.js';
import { didYouMean } from './suggest.js';

export interface ServedType {
  type: ResourceType;
  verbs: string[];
  /** Short names and the singular. */
  aliases: string[];
  categories?: string[];
}

/** What a cluster serves. */
export interface Catalog {
  types: ServedType[];
  /** The names of APIServices that do not answer. Their kinds are unknown. */
  unavailable: string[];
  /** The names of CRDs that serve no version. They may still hold objects. */
  unserved?: string[];
}

export class UnknownKindError extends UsageError {}

export function servedAs(catalog: Catalog, type: ResourceType): ResourceType | undefined {
  return catalog.types.find((served) => is(served, type))?.type;
}

export function unavailableApi(catalog: Catalog, group: string): string | undefined {
  return catalog.unavailable.find((name) => name.slice(name.indexOf('.') + 1) === group);
}

export function unavailableGaps(catalog: Catalog): Gap[] {
  return catalog.unavailable.map((resource) => ({ why: 'unavailable', resource, verb: 'list' }));
}

/** The kinds that can hold something to delete. Events are served under two groups, and one is enough. */
export function storedTypes({ types }: Catalog): ResourceType[] {
  return types
    .filter(({ type, verbs }) => verbs.includes('list') && verbs.includes('delete') && type.group !== 'events.k8s.io')
    .map(({ type }) => type);
}

function namesOf({ type, aliases }: ServedType): string[] {
  return [type.plural, type.kind, ...aliases].map((name) => name.toLowerCase());
}

/** Reads a kind as kubectl does: `deploy`, `Deployment`, `deployments.apps`, `deployments.v1.apps` or `sc.storage`. */
export function findType(catalog: Catalog, word: string): ResourceType {
  const [name = '', ...rest] = word.toLowerCase().split('.');
  const qualifier = rest.join('.');
  const named = catalog.types.filter((served) => namesOf(served).includes(name));
  const groups = [qualifier, qualifier.replace(/^v\d\w*\.?/, '')];
  const exact = named.filter(({ type }) => rest.length === 0 || groups.includes(type.group));
  const matches = exact.length > 0 ? exact : named.filter(({ type }) => type.group.startsWith(`${qualifier}.`));
  const [first] = matches;
  if (!first) throw unknownKind(catalog, word);
  // kubectl would take the first. Between two CRDs that is a guess, and here a wrong guess deletes.
  if (matches.length > 1 && isCustom(first)) {
    const choices = matches.map(({ type }) => resourceName(type)).join(' or ');
    throw new UsageError(`The kind "${word}" is ambiguous. Write ${choices}.`);
  }
  if (!first.verbs.includes('delete')) throw new UsageError(`Objects of kind ${first.type.kind} cannot be deleted.`);
  return first.type;
}

/** A comma-separated list of kinds, or of categories such as `all`. */
export function findTypes(catalog: Catalog, words: string): ResourceType[] {
  const types = words.split(',').flatMap((word) => {
    const isKind = catalog.types.some((served) => namesOf(served).includes(word.toLowerCase()));
    const category = catalog.types.filter(
      ({ categories, verbs }) => !isKind && verbs.includes('delete') && categories?.includes(word.toLowerCase()),
    );
    return category.length > 0 ? category.map(({ type }) => type) : [findType(catalog, word)];
  });
  return [...new Set(types)];
}

/** The kind that a manifest means, at whatever version it is served now. */
export function declaredType({ types }: Catalog, apiVersion: string, kind: string): ResourceType | undefined {
  const group = groupOf(apiVersion).toLowerCase();
  return types.find(({ type }) => type.group === group && type.kind.toLowerCase() === kind.toLowerCase())?.type;
}

export function undeclaredKind(catalog: Catalog, apiVersion: string, kind: string, where: string): UsageError {
  const group = groupOf(apiVersion);
  const meant = catalog.types.find((served) => namesOf(served).includes(kind.toLowerCase()))?.type;
  if (!meant || unavailableApi(catalog, group) !== undefined) {
    return unknownKind(catalog, group === '' ? kind : `${kind}.${group}`, `${where}: `);
  }
  return new UsageError(
    `${where}: The cluster serves no kind "${kind}" in ${apiVersion}. Did you mean ${meant.kind} in ${apiVersionOf(meant)}?`,
  );
}

/** The garbage collector never takes a cluster-scoped object that names a namespaced owner, so neither does a plan. */
export function withEffectiveOwners({ types }: Catalog, object: LiveObject): LiveObject {
  const isUnresolvable = ({ apiVersion, kind }: LiveObject['owners'][number]): boolean =>
    types.some(({ type }) => type.namespaced && type.kind === kind && type.group === groupOf(apiVersion));
  return !object.type.namespaced && object.owners.some(isUnresolvable) ? { ...object, owners: [] } : object;
}

export function unknownKind(catalog: Catalog, word: string, where = ''): UsageError {
  const names = catalog.types.flatMap((served) =>
    word.includes('.') ? namesOf(served).map((name) => `${name}.${served.type.group}`) : namesOf(served),
  );
  const caveat =
    catalog.unavailable.length > 0 ? ` It may belong to an unavailable API: ${catalog.unavailable.join(', ')}.` : '';
  return new UnknownKindError(`${where}The cluster serves no kind "${word}".${didYouMean(word, names)}${caveat}`);
}
