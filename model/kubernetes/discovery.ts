import { UsageError } from '../errors.js';
import { didYouMean } from '../text/suggest.js';
import type { ReadFailure } from './failures.js';
import { is, isCustom } from './kinds.js';
import { apiVersionOf, groupOf, resourceName, type LiveObject, type ResourceType } from './objects.js';

export interface ServedType {
  type: ResourceType;
  verbs: string[];
  /** Short names and the singular. */
  aliases: string[];
  categories?: string[];
}

/** What a cluster serves. */
export interface Discovery {
  types: ServedType[];
  /** The names of APIServices that do not answer. Their kinds are unknown. */
  unavailable: string[];
  /** The names of CRDs that serve no version. They may still hold objects. */
  unserved?: string[];
}

export class UnknownKindError extends UsageError {}

export function servedAs(discovery: Discovery, type: ResourceType): ResourceType | undefined {
  return discovery.types.find((served) => is(served, type))?.type;
}

export function unavailableApi(discovery: Discovery, group: string): string | undefined {
  return discovery.unavailable.find((name) => name.slice(name.indexOf('.') + 1) === group);
}

export function unavailableFailures(discovery: Discovery): ReadFailure[] {
  return discovery.unavailable.map((resource) => ({ why: 'unavailable', resource, verb: 'list' }));
}

/** What the namespace controller passes over, and so leaves in etcd when these namespaces go. */
export function unservedIn({ unserved = [] }: Discovery, namespaces: readonly string[]): ReadFailure[] {
  return namespaces.flatMap((namespace) =>
    unserved.map((resource): ReadFailure => ({ why: 'unserved', resource, verb: 'list', namespace })),
  );
}

/** The kinds that can hold something to delete. Events are served under two groups, and one is enough. */
export function storedTypes({ types }: Discovery): ResourceType[] {
  return types
    .filter(({ type, verbs }) => verbs.includes('list') && verbs.includes('delete') && type.group !== 'events.k8s.io')
    .map(({ type }) => type);
}

function namesOf({ type, aliases }: ServedType): string[] {
  return [type.plural, type.kind, ...aliases].map((name) => name.toLowerCase());
}

/** Reads a kind as kubectl does: `deploy`, `Deployment`, `deployments.apps`, `deployments.v1.apps` or `sc.storage`. */
export function findType(discovery: Discovery, word: string): ResourceType {
  const [name = '', ...rest] = word.toLowerCase().split('.');
  const qualifier = rest.join('.');
  const named = discovery.types.filter((served) => namesOf(served).includes(name));
  const groups = [qualifier, qualifier.replace(/^v\d\w*\.?/, '')];
  const exact = named.filter(({ type }) => rest.length === 0 || groups.includes(type.group));
  const matches = exact.length > 0 ? exact : named.filter(({ type }) => type.group.startsWith(`${qualifier}.`));
  const [first] = matches;
  if (!first) throw unknownKind(discovery, word);
  // kubectl would take the first. Between two CRDs that is a guess, and here a wrong guess deletes.
  if (matches.length > 1 && isCustom(first)) {
    const choices = matches.map(({ type }) => resourceName(type)).join(' or ');
    throw new UsageError(`The kind "${word}" is ambiguous. Write ${choices}.`);
  }
  if (!first.verbs.includes('delete')) throw new UsageError(`Objects of kind ${first.type.kind} cannot be deleted.`);
  return first.type;
}

/** A comma-separated list of kinds, or of categories such as `all`. */
export function findTypes(discovery: Discovery, words: string): ResourceType[] {
  const types = words.split(',').flatMap((word) => {
    const isKind = discovery.types.some((served) => namesOf(served).includes(word.toLowerCase()));
    const category = discovery.types.filter(
      ({ categories, verbs }) => !isKind && verbs.includes('delete') && categories?.includes(word.toLowerCase()),
    );
    return category.length > 0 ? category.map(({ type }) => type) : [findType(discovery, word)];
  });
  return [...new Set(types)];
}

/** The kind that a manifest means, at whatever version it is served now. */
export function declaredType({ types }: Discovery, apiVersion: string, kind: string): ResourceType | undefined {
  const group = groupOf(apiVersion).toLowerCase();
  return types.find(({ type }) => type.group === group && type.kind.toLowerCase() === kind.toLowerCase())?.type;
}

export function undeclaredKind(discovery: Discovery, apiVersion: string, kind: string, where: string): UsageError {
  const group = groupOf(apiVersion);
  const meant = discovery.types.find((served) => namesOf(served).includes(kind.toLowerCase()))?.type;
  if (!meant || unavailableApi(discovery, group) !== undefined) {
    return unknownKind(discovery, group === '' ? kind : `${kind}.${group}`, `${where}: `);
  }
  return new UsageError(
    `${where}: The cluster serves no kind "${kind}" in ${apiVersion}. Did you mean ${meant.kind} in ${apiVersionOf(meant)}?`,
  );
}

/** The garbage collector never takes a cluster-scoped object that names a namespaced owner, so neither does a plan. */
export function withEffectiveOwners({ types }: Discovery, object: LiveObject): LiveObject {
  const isUnresolvable = ({ apiVersion, kind }: LiveObject['owners'][number]): boolean =>
    types.some(({ type }) => type.namespaced && type.kind === kind && type.group === groupOf(apiVersion));
  return !object.type.namespaced && object.owners.some(isUnresolvable) ? { ...object, owners: [] } : object;
}

export function unknownKind(discovery: Discovery, word: string, where = ''): UsageError {
  const names = discovery.types.flatMap((served) =>
    word.includes('.') ? namesOf(served).map((name) => `${name}.${served.type.group}`) : namesOf(served),
  );
  const caveat =
    discovery.unavailable.length > 0
      ? ` It may belong to an unavailable API: ${discovery.unavailable.join(', ')}.`
      : '';
  return new UnknownKindError(`${where}The cluster serves no kind "${word}".${didYouMean(word, names)}${caveat}`);
}
