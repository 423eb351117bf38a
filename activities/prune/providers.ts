import type { SourceReader } from '../../model/prune/objects.js';
import type { PruneProvider } from '../../model/prune/provider.js';
import type { ProviderSettings } from '../../model/prune/settings.js';
import { createFlavorProvider, type Surroundings } from '../openstack/flavors.js';

/** What a provider is given. It is made anew for each attempt of an activity, and for a preview. */
export interface ProviderContext extends Surroundings {
  signal: AbortSignal;
  readSource: SourceReader;
}

/** The providers that delete by themselves. Kubernetes objects are deleted as in any teardown. */
export function openProvider(settings: ProviderSettings, context: ProviderContext): PruneProvider {
  context.signal.throwIfAborted();
  if (settings.type === 'neutron-flavors') return createFlavorProvider(settings, context);
  throw new Error(`The provider "${settings.type}" does not delete by itself`);
}
