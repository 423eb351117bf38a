import { z } from 'zod';
import { hashOf } from '../plan/digest.js';
import type { Resource } from '../prune/provider.js';
import { parseJson } from '../text/json.js';
import { inKeyOrder, mappingAt } from '../yaml/outline.js';
import type { NeutronFlavors } from './settings.js';

const id = z.string().min(1);
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');

export const flavorSchema = z.object({
  id,
  name: text,
  description: text,
  service_type: text,
  service_profiles: z.array(id),
});
export const profileSchema = z.object({ id, driver: text, metainfo: text });
export const routerSchema = z.object({ id, name: text, flavor_id: text });

export type Flavor = z.infer<typeof flavorSchema>;
export type Profile = z.infer<typeof profileSchema>;

export interface NeutronResource extends Resource {
  kind: 'Flavor' | 'ServiceProfile';
}

const API_VERSION = 'neutron/v2.0';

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

export function ownedFlavors(settings: NeutronFlavors, flavors: readonly Flavor[]): NeutronResource[] {
  return flavors
    .filter((flavor) => flavor.service_type === settings.serviceType)
    .filter((flavor) => flavor.description.includes(settings.flavorMarker))
    .map(({ id, name }) => ({
      apiVersion: API_VERSION,
      kind: 'Flavor',
      name: name || id,
      uid: id,
      keys: [flavorKey(name)],
    }));
}

export const boundTo = (flavors: readonly Flavor[], profileId: string): Flavor[] =>
  flavors.filter((flavor) => flavor.service_profiles.includes(profileId));

/** A profile stays and goes with the flavors that it is bound to, and after them. */
export function ownedProfiles(
  settings: NeutronFlavors,
  profiles: readonly Profile[],
  flavors: readonly Flavor[],
): NeutronResource[] {
  return profiles.flatMap(({ id, driver, metainfo }) => {
    // Neutron stores any text. What is not JSON carries no marker.
    const metaInfo = mappingAt(parseJson(metainfo), []);
    if (metaInfo[settings.profileMarker.key] !== settings.profileMarker.value) return [];
    const keys = [
      profileKey(id),
      contentKey(settings, driver, metaInfo),
      ...boundTo(flavors, id).map(({ name }) => flavorKey(name)),
    ];
    return { apiVersion: API_VERSION, kind: 'ServiceProfile', name: id, uid: id, keys, stage: 1, shared: true };
  });
}
