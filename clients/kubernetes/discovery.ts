import { UsageError } from '../../model/errors.js';
import type { Discovery, ServedType } from '../../model/kubernetes/discovery.js';
import type { Kube } from './transport.js';

interface GroupList {
  kind?: string;
  items?: {
    metadata?: { name?: string };
    versions?: {
      version: string;
      freshness?: string;
      resources?: {
        resource: string;
        singularResource?: string;
        responseKind?: { kind: string };
        scope: string;
        verbs?: string[];
        shortNames?: string[];
        categories?: string[];
      }[];
    }[];
  }[];
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

/** Every served kind at its preferred version, in the server's order of priority. Never cached: CRDs come and go. */
export async function discover(kube: Kube): Promise<Discovery> {
  const lists = await Promise.all(
    ['/api', '/apis'].map((path) => kube.request<GroupList>({ path, accept: AGGREGATED })),
  );
  if (lists.some(({ kind }) => kind !== 'APIGroupDiscoveryList')) {
    throw new UsageError(
      `${kube.access.server} does not serve aggregated discovery. Kubernetes 1.27 or later is needed.`,
    );
  }
  const types = new Map<string, ServedType>();
  const unavailable: string[] = [];
  for (const { metadata, versions = [] } of lists.flatMap(({ items = [] }) => items)) {
    const group = metadata?.name ?? '';
    for (const { version, freshness, resources = [] } of versions) {
      if (freshness === 'Stale') {
        unavailable.push(`${version}.${group}`);
        continue;
      }
      for (const {
        resource,
        singularResource,
        responseKind,
        scope,
        verbs = [],
        shortNames = [],
        categories,
      } of resources) {
        const key = `${group}/${resource}`;
        if (!responseKind?.kind || types.has(key)) continue;
        const type = { group, version, kind: responseKind.kind, plural: resource, namespaced: scope === 'Namespaced' };
        types.set(key, {
          type,
          verbs,
          categories,
          aliases: [...shortNames, ...(singularResource ? [singularResource] : [])],
        });
      }
    }
  }
  return { types: [...types.values()], unavailable };
}
