import { hashOf } from '../plan/digest.js';
import { isMapping } from '../yaml/outline.js';
import type { NeutronFlavors } from './settings.js';

export const flavorKey = (name: string): string => `flavor/${name}`;

export const profileKey = (id: string): string => `profile/${id.toLowerCase()}`;

/**
 * A profile has no name, so until it is bound only its content says who wants it. The marker and entries that start
 * with "_" are an operator's bookkeeping. The rest is hashed, since a driver's settings may hold a password.
 */
export function contentKey({ profileMarker }: NeutronFlavors, driver: string, metaInfo: object): string {
  const content = Object.entries(metaInfo).filter(([key]) => key !== profileMarker.key && !key.startsWith('_'));
  return `profile-like/${hashOf([driver, inKeyOrder(Object.fromEntries(content))]).slice(0, 16)}`;
}

function inKeyOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inKeyOrder);
  if (!isMapping(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, inKeyOrder(value[key])]));
}
