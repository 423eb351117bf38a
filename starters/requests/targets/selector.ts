import { createReader, joinReadings, liveQuery } from '../../../activities/kubernetes/reader.js';
import { UsageError } from '../../../model/errors.js';
import { findTypes } from '../../../model/kubernetes/discovery.js';
import { resourceName } from '../../../model/kubernetes/objects.js';
import { clip } from '../../../model/text/text.js';
import { LABEL_LENGTH, selects, summarise, type TargetForm } from './form.js';

/** KINDS with --selector, --field-selector or --all. */
export const bySelector: TargetForm = ([kinds, ...rest], flags) => {
  const { selector, fieldSelector, allNamespaces } = flags;
  if (kinds === undefined || !selects(flags)) return undefined;
  if (rest.length > 0 || kinds.includes('/'))
    throw new UsageError(
      '--selector, --field-selector and --all take kinds alone, such as configmaps,secrets, and no names.',
    );
  return async ({ kube, discovery }, namespace) => {
    const types = findTypes(discovery, kinds);
    const reader = createReader(kube);
    const readings = await Promise.all(
      types.map((type) =>
        reader.list(
          { ...liveQuery(type), labelSelector: selector, fieldSelector },
          allNamespaces ? [] : [namespace],
          allNamespaces,
        ),
      ),
    );
    const { items, readFailures } = joinReadings(readings);
    const invalid = readFailures.find(({ why }) => why === 'unavailable');
    if (invalid) {
      const given = [selector && `--selector "${selector}"`, fieldSelector && `--field-selector "${fieldSelector}"`];
      throw new UsageError(
        `${given.filter(Boolean).join(' with ') || '--all'} was turned down: ${invalid.detail ?? ''}`,
      );
    }
    const place = allNamespaces ? ['-A'] : types.some(({ namespaced }) => namespaced) ? ['-n', namespace] : [];
    const collections = types.map((type) => ({
      type,
      name: '',
      ...(type.namespaced && !allNamespaces && { namespace }),
    }));
    const fields = fieldSelector ? ['--field-selector', fieldSelector] : [];
    const match = [...(selector ? ['-l', selector] : []), ...fields];
    const label = [types.map(({ plural }) => plural).join(), ...(match[0] ? match : ['--all']), ...place].join(' ');
    return {
      label: clip(label, LABEL_LENGTH),
      identity: [types.map(resourceName).sort(), selector?.replace(/\s+/g, ' ').trim(), place, ...fields],
      selected: true,
      ...summarise([...collections, ...items]),
      found: items,
      missing: [],
      absent: items.length + readFailures.length === 0 ? [label] : [],
      unreadable: collections.flatMap((wanted, index) =>
        (readings[index]?.readFailures ?? []).map((readFailure) => ({ wanted, readFailure })),
      ),
    };
  };
};
