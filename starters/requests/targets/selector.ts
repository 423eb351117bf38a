import { createReader, joinReadings, liveQuery } from '../../../activities/kubernetes/reader.js';
import { UsageError } from '../../../model/errors.js';
import { findTypes } from '../../../model/kubernetes/discovery.js';
import { resourceName } from '../../../model/kubernetes/objects.js';
import { clip } from '../../../model/text/text.js';
import { LABEL_LENGTH, summarise, type TargetForm } from './form.js';

/** KINDS with --selector or --all. */
export const bySelector: TargetForm = ([kinds, ...rest], { selector, all, allNamespaces }) => {
  if (kinds === undefined || (selector === undefined && !all)) return undefined;
  if (rest.length > 0 || kinds.includes('/'))
    throw new UsageError('--selector and --all take kinds alone, such as configmaps,secrets, and no names.');
  return async ({ kube, discovery }, namespace) => {
    const types = findTypes(discovery, kinds);
    const reader = createReader(kube);
    const readings = await Promise.all(
      types.map((type) =>
        reader.list({ ...liveQuery(type), labelSelector: selector }, allNamespaces ? [] : [namespace], allNamespaces),
      ),
    );
    const { items, readFailures } = joinReadings(readings);
    const invalid = readFailures.find(({ why }) => why === 'unavailable');
    if (invalid) throw new UsageError(`--selector "${selector ?? ''}" was turned down: ${invalid.detail ?? ''}`);
    const place = allNamespaces ? ['-A'] : types.some(({ namespaced }) => namespaced) ? ['-n', namespace] : [];
    const collections = types.map((type) => ({
      type,
      name: '',
      ...(type.namespaced && !allNamespaces && { namespace }),
    }));
    return {
      label: clip(
        [types.map(({ plural }) => plural).join(), ...(selector ? ['-l', selector] : ['--all']), ...place].join(' '),
        LABEL_LENGTH,
      ),
      identity: [types.map(resourceName).sort(), selector?.replace(/\s+/g, ' ').trim(), place],
      selected: true,
      ...summarise([...collections, ...items]),
      found: items,
      missing: [],
      unreadable: collections.flatMap((wanted, index) =>
        (readings[index]?.readFailures ?? []).map((readFailure) => ({ wanted, readFailure })),
      ),
    };
  };
};
