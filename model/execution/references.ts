import { UsageError } from '../errors.js';
import { shortNameOf } from '../kubernetes/kinds.js';
import { plural } from '../text/text.js';

/** An object as someone names it to mean its teardown. */
export interface Reference {
  /** In lower case. As typed, or as IDs spell it where `isExact`. */
  kind: string;
  /** The cluster has said which kind is meant. */
  isExact?: boolean;
  namespace?: string;
  name: string;
}

export function parseReference(word: string, flagged: string | undefined): Reference {
  const [, kind, namespace = flagged, name] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(word) ?? [];
  if (!kind || !name) throw new UsageError(`The target "${word}" must be KIND/NAME or KIND/NAMESPACE/NAME.`);
  if (flagged !== undefined && flagged !== namespace)
    throw new UsageError(`The target "${word}" is in namespace ${namespace ?? ''}, but --namespace is ${flagged}.`);
  return { kind: kind.toLowerCase(), namespace, name };
}

/** `spelt` is a kind as in an ID: `configmap`, or `widget.example.com`. Without discovery its plural is a guess. */
export function meansKind({ kind, isExact }: Reference, spelt: string): boolean {
  if (isExact) return kind === spelt;
  const [singular = '', ...group] = spelt.split('.');
  const [typed = '', ...qualifier] = kind.split('.');
  const many = singular === 'endpoints' ? singular : plural(2, singular).slice(2);
  const isCustom = group.length > 0;
  // An ID leaves out the group of a built-in kind, as in deployments.apps.
  const fitsGroup = qualifier.length === 0 || !isCustom || qualifier.join() === group.join();
  return fitsGroup && [singular, many, !isCustom && shortNameOf(many)].includes(typed);
}
