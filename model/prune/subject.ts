import type { Subject } from '../report/report.js';
import { ALL_NAMESPACES, type ProviderSettings } from './settings.js';

export function pruneSubject(label: string, cluster: string, provider: ProviderSettings): Subject {
  const namespace = 'selector' in provider ? provider.namespace : ALL_NAMESPACES;
  return { target: `prune ${label}`, cluster, kinds: [], namespaces: namespace === ALL_NAMESPACES ? [] : [namespace] };
}
