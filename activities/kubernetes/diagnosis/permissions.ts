import { READ_ONLY, type Finding, type Remedy } from '../../../model/blockers.js';
import { TYPES } from '../../../model/kinds.js';
import { describe, resourceName, type LiveObject, type Pinned } from '../../../model/objects.js';
import { listSome } from '../../../model/text.js';
import type { Workload } from '../../../model/workloads.js';
import { readUserName, serviceAccountMay } from '../../../clients/kubernetes/access-review.js';
import type { Inspector } from './inspector.js';

export interface MissingPermission {
  verb: string;
  resources: string[];
  namespace?: string;
  evidence: string[];
}

function lack({ verb, resources, namespace }: MissingPermission): string {
  return `may not ${verb} ${listSome(resources, 6)}${namespace ? ` in namespace ${namespace}` : ''}`;
}

function canI({ verb, resources, namespace }: MissingPermission, user: string | undefined): Remedy {
  const flags = [...(namespace ? ['-n', namespace] : ['-A']), ...(user ? ['--as', user] : [])];
  return { words: ['kubectl', 'auth', 'can-i', verb, resources[0] ?? '', ...flags], risk: READ_ONLY };
}

/** A permission that this process lacks. Whoever reads a worker's report is someone else, and has to ask as it. */
export async function missingPermission(
  inspector: Inspector,
  subject: Pinned,
  missing: MissingPermission,
): Promise<Finding> {
  const user = await inspector.once('user', () => readUserName(inspector.kube));
  const who = `${inspector.inWorker ? 'The worker' : 'You'}${user ? ` (${user})` : ''}`;
  const isRead = missing.verb === 'get' || missing.verb === 'list';
  const consequence = isRead ? `it is unknown what holds up ${describe(subject)}` : `${describe(subject)} stays`;
  return {
    cause: 'forbidden',
    subject,
    message: `${who} ${lack(missing)}${subject.name === '' ? '' : `, so ${consequence}`}.`,
    evidence: missing.evidence,
    root: `forbidden/${missing.verb}/${missing.resources.join()}`,
    remedies: [canI(missing, inspector.inWorker ? user : undefined)],
    holdsUp: [subject],
  };
}

/** Whether a controller's ServiceAccount is known to be unable to take a finalizer off the object. */
export async function isLockedOut(inspector: Inspector, workload: Workload, object: LiveObject): Promise<boolean> {
  const { namespace = '', serviceAccount: name } = workload;
  // The default account is what a workload has when it brings its own credentials, so a "no" there proves nothing.
  if (name === 'default') return false;
  const { type } = object;
  const ask = (verb: string): Promise<boolean> =>
    serviceAccountMay(
      inspector.kube,
      { namespace, name },
      { verb, type, namespace: object.namespace, name: object.name },
    );
  return Promise.all([ask('update'), ask('patch')]).then(
    (answers) => !answers.includes(true),
    () => {
      inspector.unchecked.push({
        what: `whether ServiceAccount ${namespace}/${name} may update ${resourceName(type)}`,
        why: 'a SubjectAccessReview could not be made',
      });
      return false;
    },
  );
}

export async function lockedOutController(
  inspector: Inspector,
  workload: Workload,
  object: LiveObject,
  finalizer: string,
): Promise<Finding> {
  const { namespace: home = '', serviceAccount } = workload;
  const resource = resourceName(object.type);
  const missing = { verb: 'update', resources: [resource], namespace: object.namespace, evidence: [] };
  const [place] = object.namespace
    ? (await inspector.get({ type: TYPES.namespace, name: object.namespace })).items
    : [];
  // Nothing can be created in a namespace that is being deleted.
  const scope = place?.metadata.deletionTimestamp ? undefined : object.namespace;
  const name = `${home}-${serviceAccount}-finalize-${resource}`;
  const create = (kind: string, risk: string, ...flags: string[]): Remedy => ({
    words: ['kubectl', 'create', scope ? kind : `cluster${kind}`, name, ...flags, ...(scope ? ['-n', scope] : [])],
    risk,
  });
  return {
    cause: 'forbidden',
    subject: object,
    message: `ServiceAccount ${home}/${serviceAccount} ${lack(missing)}, so it cannot remove ${finalizer} from ${describe(object)}.`,
    evidence: [`${describe(workload)} runs under it, and needs update or patch`],
    root: `forbidden/${home}/${serviceAccount}/${resource}/${scope ?? ''}`,
    remedies: [
      canI(missing, `system:serviceaccount:${home}:${serviceAccount}`),
      create(
        'role',
        'Grants nothing until it is bound.',
        '--verb',
        'get,list,watch,update,patch',
        '--resource',
        resource,
      ),
      create(
        'rolebinding',
        `Lets the controller write ${resource} in ${scope ? `namespace ${scope}` : 'the whole cluster: delete the binding afterwards'}. Leaks nothing.`,
        ...[scope ? '--role' : '--clusterrole', name, '--serviceaccount', `${home}:${serviceAccount}`],
      ),
    ],
    holdsUp: [object],
  };
}
