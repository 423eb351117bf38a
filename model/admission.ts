import type { LiveObject, Pinned, ServiceRef } from './objects.js';

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export type Operation = 'DELETE' | 'UPDATE' | 'CREATE';

/** Which requests a webhook or an admission policy is asked about. */
export interface Reach {
  rules: {
    apiGroups?: string[];
    apiVersions?: string[];
    resources?: string[];
    operations?: string[];
    scope?: string;
  }[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
}

export interface Webhook extends Reach {
  configuration: Pinned;
  name: string;
  service?: ServiceRef;
  /** The origin of its URL. A path or query may hold a token. */
  origin?: string;
  failsClosed: boolean;
  /** It has CEL conditions, which only the API server can evaluate. */
  conditional: boolean;
}

type Labels = Readonly<Record<string, string>>;

export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  const holds = ({ key, operator, values = [] }: (typeof matchExpressions)[number]): boolean => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const listed = value !== undefined && values.includes(value);
    return (
      { In: listed, NotIn: !listed, Exists: value !== undefined, DoesNotExist: value === undefined }[operator] ?? false
    );
  };
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(holds);
}

/** The webhook with only those of its rules that name `version`. The others apply only as `matchPolicy` decides. */
export function atVersion(webhook: Webhook, version: string): Webhook {
  const rules = webhook.rules.filter(({ apiVersions = [] }) => apiVersions.some((one) => ['*', version].includes(one)));
  return { ...webhook, rules };
}

/** `namespaceLabels` is unset for a cluster-scoped object, which every namespace selector admits. */
export function intercepts(
  webhook: Reach,
  operation: Operation,
  object: LiveObject,
  namespaceLabels?: Labels,
): boolean {
  const { group, plural, namespaced } = object.type;
  // The API server never sends webhook configurations to webhooks, so that a broken one can be repaired.
  if (group === 'admissionregistration.k8s.io') return false;
  const has = (values: string[] | undefined, ...wanted: string[]): boolean =>
    ['*', ...wanted].some((one) => values?.includes(one));
  const ruleFits = webhook.rules.some(
    ({ apiGroups, resources, operations, scope = '*' }) =>
      has(apiGroups, group) &&
      has(resources, plural, '*/*', `${plural}/*`) &&
      has(operations, operation) &&
      has([scope], namespaced ? 'Namespaced' : 'Cluster'),
  );
  return (
    ruleFits &&
    selects(webhook.objectSelector ?? {}, object.labels) &&
    (!namespaceLabels || selects(webhook.namespaceSelector ?? {}, namespaceLabels))
  );
}
