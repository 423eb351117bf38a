import { unique } from '../collections.js';
import { mayOverlap, type Scope } from '../config/watcher.js';
import type { Rule } from '../rules/rule.js';
import type { ProviderSettings, SettingsOf } from './settings.js';

/** A config is checked without a cluster. Any other kind may be cluster-scoped, and is then pruned across the cluster. */
const NAMESPACED = new Set(
  [
    ...['configmaps', 'limitranges', 'persistentvolumeclaims', 'pods', 'resourcequotas', 'secrets'],
    ...['serviceaccounts', 'services', 'daemonsets.apps', 'deployments.apps', 'replicasets.apps', 'statefulsets.apps'],
    ...['cronjobs.batch', 'jobs.batch', 'horizontalpodautoscalers.autoscaling', 'poddisruptionbudgets.policy'],
    ...['ingresses.networking.k8s.io', 'networkpolicies.networking.k8s.io'],
    ...['rolebindings.rbac.authorization.k8s.io', 'roles.rbac.authorization.k8s.io'],
  ].flatMap((name) => [name, name.replace(/\..*/, '')]),
);

type Objects = SettingsOf<'kubernetes'>;
type Flavors = SettingsOf<'neutron-flavors'>;

function sourcesOf({ sources }: Objects): string {
  return JSON.stringify(unique(sources.map((source) => source.replace(/^\.\/|\/+$/g, ''))).sort());
}

function shareObjects(a: Objects, b: Objects): boolean {
  const whole = ({ kinds, selector, namespace }: Objects): Scope => ({ kinds, selector, namespaces: [namespace] });
  const clusterWide = ({ kinds, selector }: Objects): Scope => ({
    kinds: kinds.filter((kind) => !NAMESPACED.has(kind)),
    selector,
  });
  const [wideA, wideB] = [clusterWide(a), clusterWide(b)];
  return (
    mayOverlap(whole(a), whole(b)) || (wideA.kinds.length > 0 && wideB.kinds.length > 0 && mayOverlap(wideA, wideB))
  );
}

function shareMarkers(a: Flavors, b: Flavors): boolean {
  const flavors = a.flavorMarker.includes(b.flavorMarker) || b.flavorMarker.includes(a.flavorMarker);
  const profiles = a.profileMarker.key === b.profileMarker.key && a.profileMarker.value === b.profileMarker.value;
  return (flavors && a.serviceType === b.serviceType) || profiles;
}

/** How to part two prunes that may own the same things and desire different ones. */
function remedyFor(a: ProviderSettings, b: ProviderSettings): string | undefined {
  if (a.type === 'kubernetes' && b.type === 'kubernetes' && sourcesOf(a) !== sourcesOf(b) && shareObjects(a, b))
    return 'Give both all of the sources, or give them different values of one label, different plural kinds, or (for built-in namespaced kinds) different namespaces';
  if (a.type === 'neutron-flavors' && b.type === 'neutron-flavors' && a.kind !== b.kind && shareMarkers(a, b))
    return 'Give both the same kind, or give each its own flavorMarker and profileMarker';
  return undefined;
}

/** The prunes of a config, scheduled or in rules, that would delete what an earlier one desires. */
export function findOverlappingPrunes(config: {
  rules: readonly Rule[];
  prune: readonly { name: string; provider: ProviderSettings }[];
}): { path: (string | number)[]; message: string }[] {
  const prunes = [
    ...config.rules.flatMap(({ name, cleanup }, index) =>
      cleanup.type === 'prune' ? { label: `rule "${name}"`, path: ['rules', index], provider: cleanup.provider } : [],
    ),
    ...config.prune.map(({ name, provider }, index) => ({
      label: `prune "${name}"`,
      path: ['prune', index],
      provider,
    })),
  ];
  return prunes.flatMap(({ path, provider }, index) =>
    prunes.slice(0, index).flatMap((earlier) => {
      const remedy = remedyFor(provider, earlier.provider);
      if (remedy === undefined) return [];
      const message = `may own the same things as the ${earlier.label} but has other sources, so each would delete what the other desires. ${remedy}`;
      return { path, message };
    }),
  );
}
