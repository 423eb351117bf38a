import type { RawObject } from '../../clients/kubernetes/raw.js';
import { getRaw } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { readCloud, type Cloud } from '../../clients/openstack/clouds.js';
import { UsageError } from '../../model/errors.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import type { CredentialGroup } from '../../model/openstack/desires.js';

type RawSecret = RawObject & { data?: Record<string, string> };

/** Read afresh by each attempt, so a rotated password works at once and none passes through a workflow. */
export async function cloudOf(kube: Kube, { namespace, secret, cloud }: CredentialGroup): Promise<Cloud> {
  const origin = `Secret ${namespace}/${secret}`;
  const raw = await getRaw<RawSecret>(kube, { type: TYPES.secret, namespace, name: secret });
  if (!raw) throw new UsageError(`${origin} does not exist`);
  const files = new Map(Object.entries(raw.data ?? {}).map(([key, value]) => [key, Buffer.from(value, 'base64')]));
  return readCloud(files, cloud, origin);
}
