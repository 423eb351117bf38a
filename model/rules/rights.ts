import { unique } from '../collections.js';
import type { Config } from '../config/config.js';
import { plainNamespaces, type Scope } from '../config/watcher.js';
import { spellingsOf, TYPES } from '../kubernetes/kinds.js';
import { resourceName } from '../kubernetes/objects.js';
import type { ProviderSettings, SettingsOf } from '../prune/settings.js';
import { descriptorOf } from './cleanups.js';
import { valuesAt, WATCH, type FieldOf, type Need } from './needs.js';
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

type Grant = Omit<Right, 'neededBy'>;

/** Stands for every kind or, with a group after it, for every kind of that group. */
export const EVERY_KIND = '*';

export const DELETE_VERBS = ['get', 'list', 'watch', 'delete'];

/** Read outside a namespace: the volumes of its claims, what may call its Services, and the rights of its operators. */
export const BEYOND_NAMESPACES = [
  ...[TYPES.volume, TYPES.apiService].map(resourceName),
  ...[TYPES.clusterRole, TYPES.clusterRoleBinding, TYPES.role, TYPES.roleBinding].map(resourceName),
  `${EVERY_KIND}.${TYPES.validatingWebhooks.group}`,
];

function isNamespaceKind(kind: string): boolean {
  return spellingsOf(TYPES.namespace).some((spelling) => spelling.toLowerCase() === kind.toLowerCase());
}

function needsOfScope(scope: Scope): Grant[] {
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
function needsOfGuards(namespaces: string[] | undefined): Grant[] {
  return [
    { kind: EVERY_KIND, verbs: ['list'], namespaces },
    // A claim's volume is then planned too, and only a get shows that a cluster-scoped object is gone.
    { kind: resourceName(TYPES.volume), verbs: ['get'] },
    ...(namespaces ? BEYOND_NAMESPACES.map((kind) => ({ kind, verbs: ['list'] })) : []),
  ];
}

function needsOfDeletion(kinds: string[], namespaces: string[] | undefined, allowUnverified: boolean): Grant[] {
  const emptiesNamespaces = kinds.some(isNamespaceKind);
  return [
    ...[...kinds, ...(emptiesNamespaces ? [EVERY_KIND] : [])].map((kind) => ({
      kind,
      verbs: DELETE_VERBS,
      namespaces,
    })),
    ...(allowUnverified ? [] : needsOfGuards(emptiesNamespaces ? undefined : namespaces)),
  ];
}

export const PROVIDER_RIGHTS: { [Type in ProviderSettings['type']]: Need<FieldOf<SettingsOf<Type>>>[] } = {
  kubernetes: [{ kinds: '.kinds', verbs: 'deletion', namespaces: '.namespace', allowUnverified: '.allowUnverified' }],
  'neutron-flavors': [
    { kinds: '.kind', verbs: ['list'] },
    { kinds: ['secrets'], verbs: ['get'], cloudSecrets: true },
  ],
};

function applyNeeds(needs: Need[], settings: object): Grant[] {
  const at = (field?: string[] | string): string[] => valuesAt(settings, field);
  return needs.flatMap(({ subresource, verbs, ...need }) => {
    if (need.if && at(need.if).length === 0) return [];
    const [kinds, places] = [at(need.kinds), at(need.namespaces)];
    const plain = places.length > 0 ? plainNamespaces({ kinds, namespaces: places }) : undefined;
    const namespaces = plain && [...at(need.alsoIn), ...plain];
    if (verbs === 'deletion') return needsOfDeletion(kinds, namespaces, at(need.allowUnverified).length > 0);
    return kinds.map((kind) => ({ kind, subresource, verbs, name: at(need.name)[0], namespaces }));
  });
}

function needsOfProvider(provider: ProviderSettings): Grant[] {
  return applyNeeds(PROVIDER_RIGHTS[provider.type], provider);
}

function needsOfCleanup({ cleanup, ...rule }: Rule): Grant[] {
  return [
    ...applyNeeds(descriptorOf(cleanup).rights, { ...cleanup, rule }),
    ...('provider' in cleanup ? needsOfProvider(cleanup.provider) : []),
  ];
}

/** What holds up a namespace can be of any kind, and a Role in it is deleted with the rest. */
function needsOfAdoption(scope: Scope): Grant[] {
  return [
    ...needsOfScope(scope),
    ...(scope.kinds.some(isNamespaceKind) ? [{ kind: EVERY_KIND, verbs: ['list'] }] : []),
  ];
}

export function neededRights({ rules, adopt, expire, prune }: Config): Right[] {
  const by = (neededBy: string, needs: Grant[]): Right[] => needs.map((need) => ({ ...need, neededBy }));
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
