import type { Resource } from '../prune/provider.js';
import { isMapping } from '../yaml/outline.js';
import { contentKey, flavorKey, profileKey } from './keys.js';
import type { NeutronFlavors } from './settings.js';

export interface Flavor {
  id: string;
  name: string;
  description: string;
  service_type: string;
  service_profiles: string[];
}

export interface Profile {
  id: string;
  driver: string;
  metainfo: string;
}

export interface NeutronResource extends Resource {
  kind: 'Flavor' | 'ServiceProfile';
}

const API_VERSION = 'neutron/v2.0';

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
    const metaInfo = parseMetaInfo(metainfo);
    if (metaInfo[settings.profileMarker.key] !== settings.profileMarker.value) return [];
    const keys = [
      profileKey(id),
      contentKey(settings, driver, metaInfo),
      ...boundTo(flavors, id).map(({ name }) => flavorKey(name)),
    ];
    return { apiVersion: API_VERSION, kind: 'ServiceProfile', name: id, uid: id, keys, stage: 1, shared: true };
  });
}

function parseMetaInfo(text: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(text);
    return isMapping(value) ? value : {};
  } catch {
    // Neutron stores any text. What is not JSON carries no marker.
    return {};
  }
}
