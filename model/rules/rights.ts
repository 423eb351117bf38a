import { unique } from '../collections.js';
import type { Config } from '../config/config.js';
import { plainNamespaces, type Scope } from '../config/watcher.js';
import { spellingsOf, TYPES } from '../kubernetes/kinds.js';
import { resourceName } from '../kubernetes/objects.js';
import { ALL_NAMESPACES, type ProviderSettings } from '../prune/settings.js';
import type { Rule } from './rule.js';

/** Permissions that the watcher and the worker need between them. The chart's _rights.tpl mirrors this file. */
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

/** Stands for every kind or, with a group after it, for every kind of that group. */
export const EVERY_KIND = '*';

const WATCH = ['get', 'list', 'watch', 'patch'];
const DELETE = ['get', 'list', 'watch', 'delete'];

/** Read outside a namespace: the volumes of its claims, what may call its Services, and the rights of its operators. */
const BEYOND_NAMESPACES = [
  ...[TYPES.volume, TYPES.apiService, TYPES.clusterRole, TYPES.clusterRoleBinding].map(resourceName),
  `${EVERY_KIND}.${TYPES.validatingWebhooks.group}`,
];

function isNamespaceKind(kind: string): boolean {
  return spellingsOf(TYPES.namespace).some((spelling) => spelling.toLowerCase() === kind.toLowerCase());
}

function needsOfScope(scope: Scope): Need[] {
  const namespaces = plainNamespaces(scope);
  // Events about a cluster-scoped object are kept in "default".
  const withEvents =
    namespaces && unique(scope.kinds.flatMap((kind) => (isNamespaceKind(kind) ? 'default' : namespaces)));
  return [
    ...scope.kinds.map((kind) => ({ kind, verbs: WATCH, namespaces })),
    { kind: 'events', verbs: ['create'], namespaces: withEvents },
  ];
}

/** The guards list all kinds, to see what a deletion would take along. */
function needsOfGuards(namespaces: string[] | undefined): Need[] {
  return [
    { kind: EVERY_KIND, verbs: ['list'], namespaces },
    ...(namespaces ? BEYOND_NAMESPACES.map((kind) => ({ kind, verbs: ['list'] })) : []),
  ];
}

function needsOfDeletion(kinds: string[], namespaces: string[] | undefined, allowUnverified: boolean): Need[] {
  const emptiesNamespaces = kinds.some(isNamespaceKind);
  return [
    ...[...kinds, ...(emptiesNamespaces ? [EVERY_KIND] : [])].map((kind) => ({ kind, verbs: DELETE, namespaces })),
    ...(allowUnverified ? [] : needsOfGuards(emptiesNamespaces ? undefined : namespaces)),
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
  return needsOfDeletion(kinds, namespace === ALL_NAMESPACES ? undefined : [namespace], allowUnverified);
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
      return needsOfDeletion(cleanup.kinds, undefined, cleanup.allowUnverified);
    case 'aws-account': {
      const namespaces = plainNamespaces(rule);
      const { zombies } = cleanup;
      return [
        {
          kind: 'configmaps',
          verbs: ['get'],
          name: cleanup.payers.configMap,
          namespaces: namespaces && [cleanup.payers.namespace, ...namespaces],
        },
        ...rule.kinds.map((kind): Need => ({ kind, subresource: 'status', verbs: ['patch'], namespaces })),
        ...(zombies.enabled ? needsOfDeletion(rule.kinds, namespaces, zombies.allowUnverified) : []),
      ];
    }
    case 'prune':
      return needsOfProvider(cleanup.provider);
    case 'workflow':
      return [];
  }
}

/** What holds up a namespace can be of any kind, and a Role in it is deleted with the rest. */
function needsOfAdoption(scope: Scope): Need[] {
  return [
    ...needsOfScope(scope),
    ...(scope.kinds.some(isNamespaceKind) ? [{ kind: EVERY_KIND, verbs: ['list'] }] : []),
  ];
}

export function neededRights({ rules, adopt, expire, prune }: Config): Right[] {
  const by = (neededBy: string, needs: Need[]): Right[] => needs.map((need) => ({ ...need, neededBy }));
  return [
    // After a restart, discovery can leave out a custom kind, and its objects would be taken not to exist.
    ...by('discovery', [{ kind: resourceName(TYPES.crd), verbs: ['get', 'list'] }]),
    ...rules.flatMap((rule) => by(`rule ${rule.name}`, [...needsOfScope(rule), ...needsOfCleanup(rule)])),
    ...prune.flatMap(({ name, provider }) => by(`prune ${name}`, needsOfProvider(provider))),
    ...adopt.flatMap((adoption, index) => by(`adopt[${index}]`, needsOfAdoption(adoption))),
    ...expire.flatMap((expiration, index) =>
      by(`expire[${index}]`, [
        ...needsOfScope(expiration),
        ...needsOfDeletion(expiration.kinds, plainNamespaces(expiration), expiration.allowUnverified),
      ]),
    ),
  ];
}
