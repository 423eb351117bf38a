import { UsageError } from './errors.js';
import type { Gap } from './gaps.js';
import { is } from './kinds.js';
import { resourceName, type ResourceType } from './objects.js';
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

/** Reads a kind as kubectl does: `deploy`, `Deployment`, `deployments.apps` or `deployments.v1.apps`. */
export function findType(catalog: Catalog, word: string): ResourceType {
  const [name = '', ...rest] = word.toLowerCase().split('.');
  const qualifier = rest.join('.');
  const matches = catalog.types.filter((served) => {
    const { group } = served.type;
    const groupFits = rest.length === 0 || qualifier === group || qualifier.replace(/^v\d\w*\.?/, '') === group;
    return groupFits && namesOf(served).includes(name);
  });
  const [first] = matches;
  if (!first) throw unknownKind(catalog, word);
  // kubectl would take the first. Between two CRDs that is a guess, and here a wrong guess deletes.
  if (matches.length > 1 && first.type.group.includes('.') && !first.type.group.endsWith('.k8s.io')) {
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
    const category = isKind ? [] : catalog.types.filter(({ categories }) => categories?.includes(word.toLowerCase()));
    return category.length > 0 ? category.map(({ type }) => type) : [findType(catalog, word)];
  });
  return [...new Set(types)];
}

export function unknownKind(catalog: Catalog, word: string, where = ''): UsageError {
  const names = catalog.types.flatMap((served) =>
    word.includes('.') ? namesOf(served).map((name) => `${name}.${served.type.group}`) : namesOf(served),
  );
  const caveat =
    catalog.unavailable.length > 0 ? ` It may belong to an unavailable API: ${catalog.unavailable.join(', ')}.` : '';
  return new UnknownKindError(`${where}The cluster serves no kind "${word}".${didYouMean(word, names)}${caveat}`);
}
