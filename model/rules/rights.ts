import type { Config } from '../config.js';
import { ALL_NAMESPACES, type ProviderSettings } from '../prune/settings.js';
import { plainNamespaces, type Scope } from '../watch-config.js';
import type { Rule } from './rule.js';

/** Permissions that the watcher and the worker need between them. */
export interface Right {
  neededBy: string;
  kind: string;
  subresource?: 'status';
  verbs: string[];
  /** Set where the right to one object is enough. */
  name?: string;
  /** Unset for all. */
  namespaces?: string[];
}

type Need = Omit<Right, 'neededBy'>;

const WATCH = ['get', 'list', 'watch', 'patch'];

function needsOfScope(scope: Scope, verbs: string[]): Need[] {
  const namespaces = plainNamespaces(scope);
  return [
    ...scope.kinds.map((kind) => ({ kind, verbs, namespaces })),
    { kind: 'events', verbs: ['create'], namespaces },
  ];
}

function needsOfProvider(provider: ProviderSettings): Need[] {
  if (provider.type === 'neutron-flavors') {
    return [
      { kind: provider.kind, verbs: ['list'] },
      { kind: 'secrets', verbs: ['get'] },
    ];
  }
  const { kinds, namespace, allowUnverified } = provider;
  const namespaces = namespace === ALL_NAMESPACES ? undefined : [namespace];
  return [
    ...kinds.map((kind) => ({ kind, verbs: ['get', 'list', 'watch', 'delete'], namespaces })),
    ...(allowUnverified ? [] : [{ kind: EVERY_KIND, verbs: ['list'], namespaces }]),
  ];
}

function needsOfCleanup(rule: Rule): Need[] {
  const { cleanup } = rule;
  switch (cleanup.type) {
    case 'policy-attachment':
      return [{ kind: cleanup.policyKind, verbs: [...WATCH, 'delete'], namespaces: plainNamespaces(rule) }];
    case 'namespace-binding': {
      const cleared = cleanup.clearStatus ? [cleanup.clearStatus.kind] : [];
      const statuses = [...(cleanup.condition ? rule.kinds : []), ...cleared];
      return [
        { kind: 'namespaces', verbs: ['get', 'list', 'patch'] },
        ...cleared.map((kind) => ({ kind, verbs: ['get', 'list'] })),
        ...statuses.map((kind): Need => ({ kind, subresource: 'status', verbs: ['patch'] })),
      ];
    }
    case 'dependants':
      return cleanup.kinds.map((kind) => ({ kind, verbs: ['get', 'list', 'watch', 'delete'] }));
    case 'aws-account': {
      const namespaces = plainNamespaces(rule);
      const collects = cleanup.zombies.enabled;
      return [
        {
          kind: 'configmaps',
          verbs: ['get'],
          name: cleanup.payers.configMap,
          namespaces: namespaces && [cleanup.payers.namespace, ...namespaces],
        },
        ...rule.kinds.map((kind): Need => ({ kind, subresource: 'status', verbs: ['patch'], namespaces })),
        ...(collects ? rule.kinds.map((kind) => ({ kind, verbs: ['delete'], namespaces })) : []),
        ...(collects && !cleanup.zombies.allowUnverified ? [{ kind: EVERY_KIND, verbs: ['list'], namespaces }] : []),
      ];
    }
    case 'prune':
      return needsOfProvider(cleanup.provider);
    case 'workflow':
      return [];
  }
}

/** Stands for every kind. The guards list all kinds, to see what a deletion would take along. */
export const EVERY_KIND = '*';

export function neededRights({ rules, adopt, expire, prune }: Config): Right[] {
  const by = (neededBy: string, needs: Need[]): Right[] => needs.map((need) => ({ ...need, neededBy }));
  const forGuards = (allowUnverified: boolean, namespaces?: string[]): Need[] =>
    allowUnverified ? [] : [{ kind: EVERY_KIND, verbs: ['list'], namespaces }];
  return [
    ...rules.flatMap((rule) =>
      by(`rule ${rule.name}`, [
        ...needsOfScope(rule, WATCH),
        ...needsOfCleanup(rule),
        ...forGuards(rule.cleanup.type !== 'dependants' || rule.cleanup.allowUnverified),
      ]),
    ),
    ...prune.flatMap(({ name, provider }) => by(`prune ${name}`, needsOfProvider(provider))),
    ...adopt.flatMap((adoption, index) => by(`adopt[${index}]`, needsOfScope(adoption, WATCH))),
    ...expire.flatMap((expiration, index) =>
      by(`expire[${index}]`, [
        ...needsOfScope(expiration, [...WATCH, 'delete']),
        ...forGuards(expiration.allowUnverified, plainNamespaces(expiration)),
      ]),
    ),
  ];
}
