import { z } from 'zod';
import { fieldPath, kind, text } from '../config/fields.js';

export const neutronFlavors = z.strictObject({
  type: z.literal('neutron-flavors').describe('OpenStack Neutron flavors and their service profiles.'),
  kind: kind.describe('The kind whose objects, in all namespaces, each desire one flavor.'),
  fields: z
    .strictObject({
      name: fieldPath.describe("The flavor's name."),
      secretName: fieldPath.describe("The Secret, in the object's namespace, that has the key clouds.yaml."),
      cloudName: fieldPath.describe('The entry of that clouds.yaml.'),
      profileId: fieldPath.optional().describe('The ID of a service profile that the object wants.'),
      driver: fieldPath.optional().describe('The driver of the service profile that the object wants.'),
      metaInfo: fieldPath.optional().describe("That profile's metainfo, as a mapping."),
    })
    .describe('Where each object says what it desires.'),
  serviceType: text.describe('Only flavors of this service type are owned.'),
  flavorMarker: text.describe('A flavor is owned if its description contains this.'),
  profileMarker: z
    .strictObject({ key: text.describe("The entry's key."), value: text.describe("The entry's value.") })
    .describe('A service profile is owned if its metainfo is a JSON object with this entry.'),
});

export type NeutronFlavors = z.infer<typeof neutronFlavors>;

export const UNDERSTACK_FLAVORS: NeutronFlavors = {
  type: 'neutron-flavors',
  kind: 'neutronrouterflavors.neutron.understack.rackspace.net',
  fields: {
    name: 'spec.name',
    secretName: 'spec.cloudCredentialsRef.secretName',
    cloudName: 'spec.cloudCredentialsRef.cloudName',
    profileId: 'spec.profile_id',
    driver: 'spec.driver',
    metaInfo: 'spec.meta_info',
  },
  serviceType: 'L3_ROUTER_NAT',
  flavorMarker: '[understack-router-flavor-operator]',
  profileMarker: { key: '_understack_router_flavor_operator', value: 'managed' },
};

const replacements = neutronFlavors.omit({ type: true }).partial();

/** The preset's provider, with some parameters replaced. */
export const understackOverrides = replacements.transform((parameters): NeutronFlavors => ({
  ...UNDERSTACK_FLAVORS,
  ...parameters,
}));

/** The same by name, for a prune that is not a rule's. */
export const understackProvider = replacements
  .extend({
    type: z.literal('understack-router-flavors').describe('"neutron-flavors", with the names of that preset.'),
  })
  .transform((parameters): NeutronFlavors => ({ ...UNDERSTACK_FLAVORS, ...parameters, type: 'neutron-flavors' }));
