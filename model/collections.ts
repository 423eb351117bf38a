// Node 20 has no Map.groupBy.
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

export function uniqueBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Item[] {
  return [...groupBy(items, keyOf).values()].map(([first]) => first);
}

export function uniqueByUid<Item extends { uid: string }>(items: Iterable<Item>): Item[] {
  return uniqueBy(items, ({ uid }) => uid);
}

/** Everything that can be reached from `start`, itself included. */
export function reachable<Item>(start: Iterable<Item>, neighbours: (item: Item) => Iterable<Item>): Set<Item> {
  const seen = new Set(start);
  for (const item of seen) for (const next of neighbours(item)) seen.add(next);
  return seen;
}

export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
