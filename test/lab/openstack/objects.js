import { stringify } from 'yaml';
import { secret } from '../fixtures.js';
import { DRIVER } from './network.js';

export const FLAVOR_FINALIZER = 'openstack-sync.understack.rackspace.net/finalizer';
export const FLAVOR_TYPE = ['neutron.understack.rackspace.net/v1alpha1', 'NeutronRouterFlavor'];

/** A Secret with a clouds.yaml of these entries, and perhaps other `files`. */
export const cloudsSecret = (ns, name, clouds, files) =>
  secret(ns, name, { 'clouds.yaml': stringify({ clouds }), ...files });

/** It desires the flavor and the profile that `addFlavor(name)` makes. */
export const routerFlavor = (ns, name, { secretName = 'clouds', cloudName, spec, ...meta }) => ({
  apiVersion: FLAVOR_TYPE[0],
  kind: FLAVOR_TYPE[1],
  metadata: { name, namespace: ns, finalizers: [FLAVOR_FINALIZER], ...meta },
  spec: {
    name,
    driver: DRIVER,
    meta_info: { resource_class: spec?.name ?? name },
    cloudCredentialsRef: { secretName, cloudName },
    ...spec,
  },
});
