import { UsageError } from '../errors.js';
import type { Desire } from '../prune/provider.js';
import { isMapping, valueAt } from '../yaml/outline.js';
import { contentKey, flavorKey, profileKey } from './resources.js';
import type { NeutronFlavors } from './settings.js';

export interface CredentialGroup {
  namespace: string;
  secret: string;
  cloud: string;
}

interface Source {
  metadata: { name: string; namespace?: string; uid: string; deletionTimestamp?: string };
}

const groupName = ({ namespace, secret, cloud }: CredentialGroup): string => `${namespace}/${secret}:${cloud}`;

export function parseGroup(group: string): CredentialGroup {
  const [, namespace, secret, cloud] = /^([^/]+)\/([^:]+):(.+)$/s.exec(group) ?? [];
  if (!namespace || !secret || !cloud) throw new UsageError(`${group} does not name a Secret and a cloud`);
  return { namespace, secret, cloud };
}

/** Throws for an object that cannot be understood: nobody can say what it would have protected. */
export function desireOf(settings: NeutronFlavors, object: Source): Desire {
  const { name, namespace, uid, deletionTimestamp } = object.metadata;
  const { fields } = settings;
  function refuse(why: string): never {
    throw new UsageError(`${settings.kind} ${namespace ? `${namespace}/` : ''}${name}: ${why}`);
  }
  const read = (path?: string): unknown => (path === undefined ? undefined : valueAt(object, path.split('.')));
  function optional(path?: string): string | undefined {
    const value = read(path) ?? '';
    return typeof value === 'string' ? value || undefined : refuse(`${path ?? ''} must be text`);
  }
  const required = (path: string): string => optional(path) ?? refuse(`${path} is missing`);

  const group = groupName({
    namespace: namespace ?? refuse('it has no namespace in which to find its Secret'),
    secret: required(fields.secretName),
    cloud: required(fields.cloudName),
  });
  const keys = [flavorKey(required(fields.name))];
  const [profileId, driver] = [optional(fields.profileId), optional(fields.driver)];
  const metaInfo = read(fields.metaInfo) ?? {};
  if (!isMapping(metaInfo)) refuse(`${fields.metaInfo ?? ''} must be a mapping`);
  if (profileId !== undefined) keys.push(profileKey(profileId));
  else if (driver !== undefined) keys.push(contentKey(settings, driver, metaInfo));
  return { group, keys, uid, ...(deletionTimestamp !== undefined && { leaving: true }) };
}
