import { callerMay } from '../../../clients/kubernetes/access-review.js';
import type { RawObject } from '../../../clients/kubernetes/raw.js';
import { deletePinned, patchAsRead } from '../../../clients/kubernetes/write.js';
import { unique } from '../../../model/collections.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { drastic, inspect, kubectl } from '../../../model/diagnosis/remedies.js';
import { messageOf } from '../../../model/errors.js';
import { intercepts, type Operation, type Reach } from '../../../model/kubernetes/admission.js';
import { classify, obstacleOf, RequestError, type Obstacle } from '../../../model/kubernetes/failures.js';
import { is, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, refOf, resourceName, type LiveObject } from '../../../model/kubernetes/objects.js';
import { listSome } from '../../../model/text/text.js';
import type { Inspector } from './inspector.js';
import { missingPermission } from './permissions.js';
import { failingConversion } from './read-failures.js';
import { diagnoseAdmissionError, findDeadWebhook, POLICIES, readWebhooks, webhooksFor } from './webhooks.js';

interface RawPolicy extends RawObject {
  spec?: { matchConstraints?: Omit<Reach, 'rules'> & { resourceRules?: Reach['rules'] } };
}

const MUTATION = 'mutation/';
const UNLESS_TERMINATING = {
  name: 'not-being-deleted',
  expression: 'object == null || !has(object.metadata.deletionTimestamp)',
};

/** Neither a controller nor a release could get past it. */
export function stopsEveryUpdate({ cause, root }: Finding): boolean {
  return cause === 'webhook-unreachable' || root.startsWith(MUTATION);
}

/** Taking a finalizer off is valid by itself, so validation must have met a change that admission made. */
async function diagnoseMutation(
  inspector: Inspector,
  object: LiveObject,
  error: unknown,
): Promise<Finding | undefined> {
  if (!(error instanceof RequestError) || error.reply.status !== 422) return undefined;
  const suspects = (await webhooksFor(inspector, 'UPDATE', object)).filter(({ configuration }) =>
    is(configuration, TYPES.mutatingWebhooks),
  );
  if (suspects.length === 0) return undefined;
  const names = suspects.map(({ name, configuration }) => `${name} of ${describe(configuration)}`);
  const who = `${suspects.length > 1 ? 'One of the webhooks' : 'Webhook'} ${listSome(names, 5)}`;
  // The server's own words quote the spec.
  const fields = unique((error.reply.fields ?? []).map(({ field }) => field));
  const risk = 'Keeps this webhook from seeing objects that are being deleted, in the whole cluster. Leaks nothing.';
  return {
    cause: 'webhook-denied',
    subject: object,
    message: `${who} probably makes every update of ${describe(object)} invalid, so no finalizer can be removed from it.`,
    evidence: [
      `A dry run that only removes a finalizer is rejected as invalid${fields.length > 0 ? ` in ${listSome(fields, 3)}` : ''}`,
      'A mutating webhook may change the object on each UPDATE, before it is validated',
    ],
    related: suspects.map(({ configuration }) => refOf(configuration)),
    root: `${MUTATION}${names.join()}`,
    remedies: suspects.slice(0, 5).flatMap(({ name, configuration }) => {
      const patch = JSON.stringify({ webhooks: [{ name, matchConditions: [UNLESS_TERMINATING] }] });
      return [inspect(configuration), drastic(kubectl('patch', configuration, risk, '-p', patch))];
    }),
    holdsUp: [object],
  };
}

/** Whether a webhook or policy applies to the request, or could without our being able to see it. */
async function mayBeJudged(inspector: Inspector, operation: Operation, object: LiveObject): Promise<boolean> {
  const [{ complete }, webhooks, policies] = await Promise.all([
    readWebhooks(inspector),
    webhooksFor(inspector, operation, object),
    inspector.list<RawPolicy>({ type: POLICIES }),
  ]);
  const applies = ({ spec: { matchConstraints: match } = {} }: RawPolicy): boolean =>
    intercepts({ ...match, rules: match?.resourceRules ?? [] }, operation, object);
  return !complete || policies.readFailures.length > 0 || webhooks.length > 0 || policies.items.some(applies);
}

/**
 * Whether admission stands in the way of deleting an object, or of taking a finalizer off it.
 * A dead Service shows in the API. Only for a webhook that may be alive, or a policy, is a server-side dry run needed.
 */
export async function diagnoseAdmission(
  inspector: Inspector,
  object: LiveObject,
  finalizer?: string,
): Promise<Finding[]> {
  const operation = finalizer === undefined ? 'DELETE' : 'UPDATE';
  const dead = await findDeadWebhook(inspector, operation, object);
  if (dead.length > 0 || !(await mayBeJudged(inspector, operation, object))) return dead;

  const { kube } = inspector;
  const { type, namespace } = object;
  const request = `${operation} of ${resourceName(type)}${namespace ? ` in namespace ${namespace}` : ''}`;
  const unchecked = (why: string): Finding[] => {
    inspector.unchecked.push({ what: `whether admission allows ${request}`, why });
    return [];
  };
  const verb = finalizer === undefined ? 'delete' : 'patch';
  if (!(await inspector.once(`may/${request}`, () => callerMay(kube, { verb, type, namespace }))))
    return unchecked(`a dry run needs permission to ${verb}`);
  if (!inspector.takeDryRun()) return unchecked('there are too many objects to try each');
  try {
    const others = object.finalizers.filter((other) => other !== finalizer);
    await (finalizer === undefined
      ? deletePinned(kube, object, { dryRun: true })
      : patchAsRead(kube, object, { metadata: { finalizers: others } }, { dryRun: true }));
    return [];
  } catch (error) {
    if (obstacleOf(error)?.startsWith('webhook'))
      return [await diagnoseAdmissionError(inspector, operation, object, messageOf(error))];
    const mutation = operation === 'UPDATE' ? await diagnoseMutation(inspector, object, error) : undefined;
    if (mutation) return [mutation];
    return classify(error).class === 'done' ? [] : unchecked(`the dry run failed: ${messageOf(error)}`);
  }
}

/** Why the API server has refused to delete an object, or to take a finalizer off it. */
export async function diagnoseRefusal(
  inspector: Inspector,
  verb: 'delete' | 'patch',
  object: LiveObject,
  { obstacle, message }: { obstacle: Obstacle; message: string },
): Promise<Finding> {
  const resource = resourceName(object.type);
  if (obstacle === 'webhook-denied' || obstacle === 'webhook-unreachable')
    return diagnoseAdmissionError(inspector, verb === 'delete' ? 'DELETE' : 'UPDATE', object, message);
  if (obstacle === 'conversion-unreachable') return failingConversion(inspector, resource, message, [object]);
  const missing = { verb, resources: [resource], namespace: object.namespace, evidence: [message] };
  const finding = await missingPermission(inspector, object, missing);
  if (obstacle !== 'invalid' || verb !== 'delete') return finding;
  return { ...finding, message: `The API server refuses to delete ${describe(object)}.`, remedies: [inspect(object)] };
}
