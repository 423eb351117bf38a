import type { ClientConfig, RawObject } from '../../../clients/kubernetes/raw.js';
import { READ_ONLY, type Finding } from '../../../model/diagnosis/blockers.js';
import { askAgain, drastic, inspect, kubectl } from '../../../model/diagnosis/remedies.js';
import {
  atVersion,
  intercepts,
  type Operation,
  type Reach,
  type Webhook,
} from '../../../model/kubernetes/admission.js';
import { obstacleIn } from '../../../model/kubernetes/failures.js';
import { homeOf, TYPES } from '../../../model/kubernetes/kinds.js';
import {
  describe,
  refOf,
  resourceName,
  type LiveObject,
  type ObjectIdentity,
} from '../../../model/kubernetes/objects.js';
import { inspectBackend, urlOrigin } from './backends.js';
import type { Inspector } from './inspector.js';

interface RawWebhook extends Partial<Reach> {
  name: string;
  clientConfig: ClientConfig;
  failurePolicy?: string;
  matchConditions?: unknown[];
}

interface RawConfiguration extends RawObject {
  webhooks?: RawWebhook[];
}

export const POLICIES = {
  ...TYPES.validatingWebhooks,
  kind: 'ValidatingAdmissionPolicy',
  plural: 'validatingadmissionpolicies',
};

function toWebhook(configuration: ObjectIdentity, raw: RawWebhook): Webhook {
  const { name, clientConfig, rules = [], namespaceSelector, objectSelector } = raw;
  return {
    ...{ configuration, name, rules, namespaceSelector, objectSelector },
    service: clientConfig.service,
    origin: urlOrigin(clientConfig.url),
    failsClosed: raw.failurePolicy !== 'Ignore',
    conditional: (raw.matchConditions ?? []).length > 0,
  };
}

export function readWebhooks(inspector: Inspector): Promise<{ webhooks: Webhook[]; complete: boolean }> {
  return inspector.once('webhooks', async () => {
    const lists = await Promise.all(
      [TYPES.mutatingWebhooks, TYPES.validatingWebhooks].map(async (type) => ({
        type,
        ...(await inspector.list<RawConfiguration>({ type })),
      })),
    );
    const webhooks = lists.flatMap(({ type, items }) =>
      items.flatMap(({ metadata: { name, uid }, webhooks = [] }) =>
        webhooks.map((raw) => toWebhook({ type, name, uid }, raw)),
      ),
    );
    return { webhooks, complete: lists.every(({ readFailures }) => readFailures.length === 0) };
  });
}

export async function webhooksFor(inspector: Inspector, operation: Operation, object: LiveObject): Promise<Webhook[]> {
  const candidates = (await readWebhooks(inspector)).webhooks
    .filter((webhook) => intercepts(webhook, operation, object))
    .map((webhook) =>
      intercepts(atVersion(webhook, object.type.version), operation, object)
        ? webhook
        : { ...webhook, conditional: true },
    );
  const home = homeOf(object);
  if (candidates.length === 0 || home === undefined) return candidates;
  const [namespace] = (await inspector.get({ type: TYPES.namespace, name: home })).items;
  if (namespace)
    return candidates.filter((webhook) => intercepts(webhook, operation, object, namespace.metadata.labels ?? {}));
  // Without the namespace's labels, only the API server can tell whether a selector applies.
  return candidates.map((webhook) =>
    Object.keys(webhook.namespaceSelector ?? {}).length > 0 ? { ...webhook, conditional: true } : webhook,
  );
}

/** For a webhook that fails closed. `operation` is given only if its rules match that request for `object`. */
async function unreachable(
  inspector: Inspector,
  webhook: Webhook,
  operation: Operation | undefined,
  object: LiveObject,
  evidence: string[],
): Promise<Finding> {
  const { configuration, name } = webhook;
  const backend = await inspectBackend(inspector, webhook.service, webhook.origin);
  const failOpen = JSON.stringify({ webhooks: [{ name, failurePolicy: 'Ignore' }] });
  const role = operation
    ? `must approve ${operation} of ${resourceName(object.type)}`
    : `has failed a request for ${describe(object)}`;
  const reach = operation ? `, and its rules match ${describe(object)}` : '';
  return {
    cause: 'webhook-unreachable',
    subject: configuration,
    message: `Webhook ${name} of ${describe(configuration)} ${role} and cannot be reached: ${backend.state}.`,
    evidence: [`Its failurePolicy is Fail${reach}`, ...evidence],
    related: [refOf(object)],
    root: `webhook/${configuration.uid}/${name}`,
    remedies: [
      inspect(configuration),
      ...backend.remedies,
      drastic(
        kubectl(
          'patch',
          configuration,
          'Lets every request past this webhook while it is down, in the whole cluster.',
          '-p',
          failOpen,
        ),
      ),
      drastic(
        kubectl(
          'delete',
          configuration,
          'Only if its backend is gone for good. Ends all checks of this configuration.',
        ),
      ),
    ],
    holdsUp: [object],
  };
}

/**
 * Turns the API server's refusal into a finding. Its message names the webhook, but not the configuration, and it may
 * be older than the configuration: the server's cache lags, and a namespace keeps a condition until its next attempt.
 * Without an `operation`, the refused request was for something inside `object`.
 */
export async function diagnoseAdmissionError(
  inspector: Inspector,
  operation: Operation | undefined,
  object: LiveObject,
  message: string,
): Promise<Finding> {
  const name = /webhook "([^"]+)"/.exec(message)?.[1];
  const denied = obstacleIn(message) === 'webhook-denied';
  // A name is unique only within one configuration.
  const named = (webhooks: Webhook[]): Webhook[] => webhooks.filter((webhook) => webhook.name === name);
  const { webhooks, complete } = await readWebhooks(inspector);
  const matching = operation ? named(await webhooksFor(inspector, operation, object)) : [];
  const suspects = matching.length > 0 ? matching : named(webhooks);
  const webhook = suspects.find(({ failsClosed }) => denied || failsClosed) ?? suspects[0];
  if (webhook?.failsClosed && !denied)
    return unreachable(inspector, webhook, matching.length > 0 ? operation : undefined, object, [message]);
  const policyName = name === undefined ? /ValidatingAdmissionPolicy '([^']+)'/.exec(message)?.[1] : undefined;
  const policy = policyName === undefined ? 'An admission policy' : `ValidatingAdmissionPolicy ${policyName}`;
  const culprit = policyName === undefined ? webhook?.configuration : { type: POLICIES, name: policyName };
  const who = name === undefined ? policy : `Webhook ${name}${webhook ? ` of ${describe(webhook.configuration)}` : ''}`;
  const all = 'validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies';
  const request = operation
    ? `${operation} of ${describe(object)}`
    : `a request for the contents of ${describe(object)}`;
  const since = webhook ? 'Its failurePolicy is now Ignore' : 'It is no longer configured';
  const outlook = complete
    ? `${since}, so a later attempt should get past it.`
    : 'Its configuration could not be read.';
  return {
    cause: denied ? 'webhook-denied' : 'webhook-unreachable',
    subject: object,
    message: denied
      ? `${who} denies ${request}. That is a decision, not an outage: meet its condition, or ask whoever runs it.`
      : `${who} could not be reached for ${request}. ${outlook}`,
    evidence: [message],
    related: webhook && [refOf(webhook.configuration)],
    root: `admission/${who}`,
    remedies: [
      culprit ? inspect(culprit) : { words: ['kubectl', 'get', all], risk: READ_ONLY },
      askAgain(object, denied ? 'its condition is met' : 'a later attempt has been made'),
    ],
    holdsUp: [object],
  };
}

/** A fail-closed webhook that would be called, and whose Service is known to be down. Sends nothing but reads. */
export async function findDeadWebhook(
  inspector: Inspector,
  operation: Operation,
  object: LiveObject,
): Promise<Finding[]> {
  const webhooks = await webhooksFor(inspector, operation, object);
  const findings = webhooks
    .filter(({ failsClosed, conditional }) => failsClosed && !conditional)
    .map(async (webhook) =>
      (await inspectBackend(inspector, webhook.service)).down
        ? [await unreachable(inspector, webhook, operation, object, [])]
        : [],
    );
  return (await Promise.all(findings)).flat();
}
