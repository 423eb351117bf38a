import { z } from 'zod';
import type { Flavor, Profile } from '../../model/openstack/resources.js';
import type { NeutronCollection } from './neutron.js';

const id = z.string().min(1);
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');

export const FLAVORS: NeutronCollection<Flavor> = {
  name: 'flavor',
  missing: 'FlavorNotFound',
  item: z.object({ id, name: text, description: text, service_type: text, service_profiles: z.array(id) }),
};

export const PROFILES: NeutronCollection<Profile> = {
  name: 'service_profile',
  missing: 'ServiceProfileNotFound',
  item: z.object({ id, driver: text, metainfo: text }),
};

export interface Router {
  id: string;
  name: string;
  flavor_id: string;
}

export const ROUTERS: NeutronCollection<Router> = {
  name: 'router',
  missing: 'RouterNotFound',
  item: z.object({ id, name: text, flavor_id: text }),
  fields: ['id', 'name', 'flavor_id'],
};
