import type { Kube } from '../../clients/kubernetes/transport.js';
import { groupBy } from '../../model/collections.js';
import { isNamespace } from '../../model/kubernetes/kinds.js';
import { resourceName, type LiveObject } from '../../model/kubernetes/objects.js';
import type { Query } from './lists.js';
import { createReader, type Reader, type Reading } from './reader.js';

/** Answers a `liveQuery` from an earlier one that covered it. It serves one plan or round, and is then dropped. */
export interface RememberingReader extends Reader {
  /** The resources in which it has found an object, or that it could not list. */
  kindsFound(): string[];
}

interface Remembered {
  namespaces: ReadonlySet<string>;
  everywhere: boolean;
  reading: Reading<LiveObject>;
  byNamespace?: Map<string | undefined, LiveObject[]>;
}

function recall(
  earlier: Remembered,
  namespaces: readonly string[],
  everywhere: boolean,
): Reading<LiveObject> | undefined {
  const { items, readFailures } = earlier.reading;
  const isWhole = earlier.everywhere && readFailures.length === 0;
  if (!isWhole && !namespaces.every((namespace) => earlier.namespaces.has(namespace))) return undefined;
  if (everywhere) return earlier.everywhere ? earlier.reading : undefined;
  const byNamespace = (earlier.byNamespace ??= groupBy(items, ({ namespace }) => namespace));
  return {
    items: namespaces.flatMap((namespace) => byNamespace.get(namespace) ?? []),
    readFailures: readFailures.filter(({ namespace = '' }) => namespaces.includes(namespace)),
  };
}

export function createRememberingReader(kube: Kube): RememberingReader {
  const reader = createReader(kube);
  const memory = new Map<string, Remembered>();
  const found = new Set<string>();

  async function list(
    query: Query<never, LiveObject>,
    places: readonly string[],
    anywhere: boolean,
  ): Promise<Reading<LiveObject>> {
    const { type, full } = query;
    const [namespaces, everywhere] = type.namespaced ? [places, anywhere] : [[], true];
    const key = `${resourceName(type)} ${String(full)}`;
    const earlier = memory.get(key);
    const known = earlier && recall(earlier, namespaces, everywhere);
    if (known) return known;
    const reading = await reader.list(query, namespaces, everywhere);
    memory.set(key, { namespaces: new Set(namespaces), everywhere, reading });
    if (reading.items.length + reading.readFailures.length > 0) found.add(resourceName(type));
    return reading;
  }

  return {
    ...reader,
    // A namespace vouches for what was listed in it only if it is read afterwards.
    list: (query, namespaces, everywhere = false) =>
      'isLive' in query && (query.labelSelector ?? query.fieldSelector) === undefined && !isNamespace(query)
        ? (list(query as Query<never, LiveObject>, namespaces, everywhere) as never)
        : reader.list(query, namespaces, everywhere),
    kindsFound: () => [...found],
  };
}
