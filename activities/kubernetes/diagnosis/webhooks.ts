import type { ClientConfig, RawObject } from '../../../clients/kubernetes/raw.js';
import { deletePinned, tryFinalizers } from '../../../clients/kubernetes/writing.js';
import { intercepts, type Operation, type Webhook } from '../../../model/admission.js';
import { READ_ONLY, type Finding } from '../../../model/blockers.js';
import { messageOf } from '../../../model/errors.js';
import { obstacleIn, obstacleOf } from '../../../model/failures.js';
import { homeOf, TYPES } from '../../../model/kinds.js';
import { describe, refOf, resourceName, type LiveObject } from '../../../model/objects.js';
import { inspect, kubectl } from '../../../model/remedies.js';
import { inspectBackend, originOf } from './backends.js';
import type { Inspector } from './inspector.js';

interface RawConfiguration extends RawObject {
  webhooks?: (Partial<Pick<Webhook, 'rules' | 'namespaceSelector' | 'objectSelector'>> & {
    name: string;
    clientConfig: ClientConfig;
    failurePolicy?: string;
    matchConditions?: unknown[];
  })[];
}

function readWebhooks(inspector: Inspector): Promise<Webhook[]> {
  return inspector.once('webhooks', async () => {
    const lists = [TYPES.mutatingWebhooks, TYPES.validatingWebhooks].map(async (type) =>
      (await inspector.list<RawConfiguration>({ type })).items.flatMap(({ metadata, webhooks = [] }) =>
        webhooks.map(
          ({
            name,
            clientConfig,
            failurePolicy,
            matchConditions = [],
            rules = [],
            namespaceSelector,
            objectSelector,
          }) => ({
            configuration: { type, name: metadata.name, uid: metadata.uid },
            ...{ name, rules, namespaceSelector, objectSelector },
            service: clientConfig.service,
            origin: originOf(clientConfig.url),
            failsClosed: failurePolicy !== 'Ignore',
            conditional: matchConditions.length > 0,
          }),
        ),
      ),
    );
    return (await Promise.all(lists)).flat();
  });
}

async function webhooksFor(inspector: Inspector, operation: Operation, object: LiveObject): Promise<Webhook[]> {
  const candidates = (await readWebhooks(inspector)).filter((webhook) => intercepts(webhook, operation, object));
  const home = homeOf(object);
  if (candidates.length === 0 || home === undefined) return candidates;
  const [namespace] = (await inspector.get({ type: TYPES.namespace, name: home })).items;
  return candidates.filter((webhook) => intercepts(webhook, operation, object, namespace?.metadata.labels));
}

async function unreachable(
  inspector: Inspector,
  webhook: Webhook,
  operation: Operation,
  object: LiveObject,
  evidence: string[],
): Promise<Finding> {
  const { configuration, name } = webhook;
  const backend = await inspectBackend(inspector, webhook.service, webhook.origin);
  const failOpen = JSON.stringify({ webhooks: [{ name, failurePolicy: 'Ignore' }] });
  return {
    cause: 'webhook-unreachable',
    subject: configuration,
    message: `Webhook ${name} of ${describe(configuration)} must approve ${operation} of ${resourceName(object.type)} and cannot be reached: ${backend.state}.`,
    evidence: [`It fails closed, and holds up ${describe(object)}`, ...evidence],
    related: [refOf(object)],
    root: `webhook/${configuration.uid}/${name}`,
    remedies: [
      inspect(configuration),
      ...backend.remedies,
      kubectl(
        'patch',
        configuration,
        'Lets every request past this webhook while it is down, in the whole cluster.',
        '-p',
        failOpen,
      ),
      kubectl('delete', configuration, 'Only if its backend is gone for good. Ends all checks of this configuration.'),
    ],
    holdsUp: [object],
  };
}

/** Turns the API server's refusal into a finding. Its message names the webhook, but not the configuration. */
export async function diagnoseAdmissionError(
  inspector: Inspector,
  operation: Operation,
  object: LiveObject,
  message: string,
): Promise<Finding> {
  const name = /webhook "([^"]+)"/.exec(message)?.[1];
  const named = (webhooks: Webhook[]): Webhook | undefined => webhooks.find((webhook) => webhook.name === name);
  const webhook = named(await webhooksFor(inspector, operation, object)) ?? named(await readWebhooks(inspector));
  const denied = obstacleIn(message) === 'webhook-denied';
  if (webhook && !denied) return unreachable(inspector, webhook, operation, object, [message]);
  const policy = /ValidatingAdmissionPolicy '[^']+'/.exec(message)?.[0] ?? 'An admission policy';
  const who = name === undefined ? policy : `Webhook ${name}${webhook ? ` of ${describe(webhook.configuration)}` : ''}`;
  const all = 'validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies';
  return {
    cause: denied ? 'webhook-denied' : 'webhook-unreachable',
    subject: object,
    message: denied
      ? `${who} denies ${operation} of ${describe(object)}. It works as meant: meet its condition, or ask whoever runs it.`
      : `${who} must approve ${operation} of ${describe(object)} and cannot be reached. Its configuration could not be read.`,
    evidence: [message],
    related: webhook && [refOf(webhook.configuration)],
    root: `admission/${who}`,
    remedies: [webhook ? inspect(webhook.configuration) : { words: ['kubectl', 'get', all], risk: READ_ONLY }],
    holdsUp: [object],
  };
}

/**
 * Whether admission stands in the way of deleting an object, or of taking a finalizer off it.
 * A dead Service shows in the API. Only for a webhook that may be alive is a server-side dry run needed.
 */
export async function diagnoseAdmission(
  inspector: Inspector,
  object: LiveObject,
  finalizer?: string,
): Promise<Finding[]> {
  const operation = finalizer === undefined ? 'DELETE' : 'UPDATE';
  const webhooks = await webhooksFor(inspector, operation, object);
  if (webhooks.length === 0) return [];
  for (const webhook of webhooks.filter(({ failsClosed, conditional }) => failsClosed && !conditional)) {
    const { down } = await inspectBackend(inspector, webhook.service);
    if (down) return [await unreachable(inspector, webhook, operation, object, [])];
  }
  if (!inspector.takeDryRun()) return [];
  try {
    if (finalizer === undefined) await deletePinned(inspector.kube, object, { dryRun: true });
    else
      await tryFinalizers(
        inspector.kube,
        object,
        object.finalizers.filter((other) => other !== finalizer),
      );
    return [];
  } catch (error) {
    const obstacle = obstacleOf(error);
    if (obstacle === 'forbidden')
      inspector.gaps.push({
        why: 'forbidden',
        verb: 'get',
        resource: `the verdict of webhook ${webhooks[0]?.name ?? ''}`,
        namespace: object.namespace,
      });
    const isAdmission = obstacle === 'webhook-denied' || obstacle === 'webhook-unreachable';
    return isAdmission ? [await diagnoseAdmissionError(inspector, operation, object, messageOf(error))] : [];
  }
}
