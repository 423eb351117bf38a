import { valueAt } from '../yaml/outline.js';

/** The paths into a value, such as ".payers.configMap". */
export type FieldOf<Value> =
  Value extends Record<string, unknown>
    ? { [Key in keyof Value & string]: `.${Key}${'' | FieldOf<Value[Key]>}` }[keyof Value & string]
    : never;

/** The rights that some settings call for. It is data, so that the chart can apply it to a config too. */
export interface Need<Field extends string = string> {
  /** Needed only where this field is set. */
  if?: Field;
  kinds: string[] | Field;
  /** "deletion" stands for all that planning and deleting take. */
  verbs: string[] | 'deletion';
  /** For a deletion: the field that spares the rights of its guards. */
  allowUnverified?: Field;
  subresource?: 'status';
  /** Set where the right to one object is enough. */
  name?: Field;
  /** Unset, or a glob, means all. */
  namespaces?: Field;
  /** One more namespace, where `namespaces` are not all. */
  alsoIn?: Field;
  /** The chart narrows it to rbac.cloudSecrets. */
  cloudSecrets?: true;
}

export const WATCH = ['get', 'list', 'watch', 'patch'];

/** What a field holds, as a list. It is empty for a field that is unset or false. */
export function valuesAt(settings: object, field: string[] | string = []): string[] {
  return Array.isArray(field)
    ? field
    : ([valueAt(settings, field.split('.').slice(1))].flat().filter(Boolean) as string[]);
}
