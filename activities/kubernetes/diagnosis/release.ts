import type { Finding } from '../../../model/diagnosis/blockers.js';
import type { Obstacle } from '../../../model/kubernetes/failures.js';
import { resourceName, type LiveObject } from '../../../model/kubernetes/objects.js';
import { failingConversion } from './read-failures.js';
import type { Inspector } from './inspector.js';
import { missingPermission } from './permissions.js';
import { diagnoseAdmissionError } from './webhooks.js';

/** Why the API server will not let a finalizer be taken off. */
export async function diagnoseRefusedRelease(
  inspector: Inspector,
  object: LiveObject,
  obstacle: Obstacle,
  message: string,
): Promise<Finding> {
  const resource = resourceName(object.type);
  if (obstacle === 'webhook-denied' || obstacle === 'webhook-unreachable')
    return diagnoseAdmissionError(inspector, 'UPDATE', object, message);
  if (obstacle === 'conversion-unreachable') return failingConversion(inspector, resource, message, [object]);
  return missingPermission(inspector, object, {
    verb: 'patch',
    resources: [resource],
    namespace: object.namespace,
    evidence: [message],
  });
}
