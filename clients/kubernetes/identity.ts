import { readFileSync } from 'node:fs';
import { UsageError } from '../../model/errors.js';
import { nullIfForbidden } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { getLive } from './read.js';
import type { Kube } from './transport.js';

const MOUNTED_NAMESPACE = '/var/run/secrets/kubernetes.io/serviceaccount/namespace';

/** A cluster is its kube-system UID. Undefined when the caller may not read that and has not given it. */
export async function identifyCluster(kube: Kube, given: string | undefined): Promise<string | undefined> {
  const system = await getLive(kube, { type: TYPES.namespace, name: 'kube-system' }).catch(nullIfForbidden);
  if (system && given !== undefined && given !== system.uid) {
    throw new UsageError(
      `--cluster-id is ${given}, but the context "${kube.access.context}" leads to cluster ${system.uid}.`,
    );
  }
  return system?.uid ?? given;
}

/** The namespace of the pod that this process runs in, if it runs in one. */
export function ownNamespace(): string | undefined {
  if (process.env.POD_NAMESPACE) return process.env.POD_NAMESPACE;
  try {
    return readFileSync(MOUNTED_NAMESPACE, 'utf8').trim();
  } catch {
    return undefined;
  }
}
