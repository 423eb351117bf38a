import type { RawObject } from '../../../clients/kubernetes/raw.js';
import type { Kube } from '../../../clients/kubernetes/transport.js';
import type { Config } from '../../../model/config/config.js';
import { groupBy } from '../../../model/collections.js';
import { messageOf } from '../../../model/errors.js';
import { storedTypes, unavailableFailures, type Discovery } from '../../../model/kubernetes/discovery.js';
import { RequestError, type ReadFailure, type Unverified } from '../../../model/kubernetes/failures.js';
import { isCustom } from '../../../model/kubernetes/kinds.js';
import {
  resourceName,
  slotOf,
  type Address,
  type LiveObject,
  type ResourceType,
} from '../../../model/kubernetes/objects.js';
import { indexSnapshot, type ClusterSnapshot } from '../../../model/kubernetes/snapshot.js';
import type { Query } from '../lists.js';
import { createReader, joinReadings, liveQuery, type Reader, type Reading } from '../reader.js';
import type { SnapshotReading } from '../snapshot.js';

export type ControllerMapping = Config['controllers'][number];

/** The reads of one diagnosis. Each is made once, and what could not be read collects in `readFailures`. */
export interface Inspector {
  kube: Kube;
  reader: Reader;
  discovery: Discovery;
  mappings: readonly ControllerMapping[];
  now: number;
  /** It serves a teardown, whose report is read by someone with other credentials. */
  inWorker: boolean;
  readFailures: ReadFailure[];
  /** Questions other than reads that went unanswered. */
  unchecked: Unverified[];
  once<Value>(key: string, read: () => Promise<Value>): Promise<Value>;
  /** Whether another dry run may be sent. Each one calls someone's webhook, so there is a budget. */
  takeDryRun(): boolean;
  /** Whole objects of one kind, in a namespace or in all. */
  list<Raw extends RawObject>(
    query: Pick<Query<Raw, Raw>, 'type' | 'labelSelector'>,
    namespace?: string,
  ): Promise<Reading<Raw>>;
  get<Raw extends RawObject>(address: Address): Promise<Reading<Raw>>;
  /** The whole of one among any number of objects, in a bounded number of reads for each kind. */
  bodyOf<Raw extends RawObject>(address: Address): Promise<Raw | undefined>;
  /** Whether another read may be spent on following references. */
  takeLookup(): boolean;
  /** The metadata of everything in a namespace or, without one, in the cluster. */
  snapshotOf(namespace: string | undefined): Promise<ClusterSnapshot>;
}

const MOST_DRY_RUNS = 50;
const MOST_LOOKUPS = 200;
const FEW = 10;

export function createInspector(
  kube: Kube,
  discovery: Discovery,
  mappings: readonly ControllerMapping[],
  known?: SnapshotReading<unknown>,
): Inspector {
  const reader = createReader(kube);
  const readFailures: ReadFailure[] = [];
  let dryRuns = 0;
  let lookups = 0;
  const memory = new Map<string, Promise<unknown>>();
  function once<Value>(key: string, read: () => Promise<Value>): Promise<Value> {
    const value = (memory.get(key) as Promise<Value> | undefined) ?? read();
    memory.set(key, value);
    return value;
  }
  function noted<Item>(reading: Reading<Item>): Reading<Item> {
    readFailures.push(...reading.readFailures);
    return reading;
  }
  const listIn = <Raw extends RawObject, Item>(query: Query<Raw, Item>, namespace?: string): Promise<Reading<Item>> =>
    reader.list(query, namespace === undefined ? [] : [namespace], namespace === undefined).then(noted);

  /** An extension that has only just broken is not yet marked as unavailable, and must not end the whole search. */
  async function readKind(type: ResourceType, namespace: string | undefined): Promise<Reading<LiveObject>> {
    try {
      return await listIn(liveQuery(type), namespace);
    } catch (error) {
      const status = error instanceof RequestError ? (error.reply.status ?? 0) : 0;
      if (!isCustom({ type }) || (status < 500 && status !== 429)) throw error;
      const readFailure: ReadFailure = {
        why: 'unavailable',
        resource: resourceName(type),
        verb: 'list',
        namespace,
        detail: messageOf(error),
      };
      return noted({ items: [], readFailures: [readFailure] });
    }
  }

  async function readAllKinds(namespace: string | undefined): Promise<ClusterSnapshot> {
    const types = storedTypes(discovery).filter(({ namespaced }) => namespaced || namespace === undefined);
    const reading = joinReadings(await Promise.all(types.map((type) => readKind(type, namespace))));
    readFailures.push(...unavailableFailures(discovery));
    return indexSnapshot(reading.items, reading.readFailures);
  }

  async function snapshotOf(namespace: string | undefined): Promise<ClusterSnapshot> {
    if (known?.covers(namespace)) return known.snapshot;
    const whole = (await memory.get('snapshot/')) as ClusterSnapshot | undefined;
    const servesNamespace = whole?.readFailures.length === 0;
    return servesNamespace ? whole : once(`snapshot/${namespace ?? ''}`, () => readAllKinds(namespace));
  }

  const list = <Raw extends RawObject>(query: Pick<Query<Raw, Raw>, 'type' | 'labelSelector'>, namespace?: string) =>
    once(['list', resourceName(query.type), namespace, query.labelSelector].join('/'), () =>
      listIn({ ...query, full: true, keep: (raw: Raw) => raw }, namespace),
    );
  const get = <Raw extends RawObject>(address: Address) =>
    once(`get/${slotOf(address)}`, () => reader.get<Raw>(address).then(noted));

  const firsts = new Map<string, Set<string | undefined>>();
  function isAmongFirst(key: string, member: string | undefined): boolean {
    const members = firsts.get(key) ?? new Set();
    firsts.set(key, members.size < FEW ? members.add(member) : members);
    return members.has(member);
  }

  /** A few objects are read singly, then a few namespaces, and then the whole kind. */
  async function bodyOf<Raw extends RawObject>(address: Address): Promise<Raw | undefined> {
    const { type, namespace } = address;
    const resource = resourceName(type);
    if (isAmongFirst(`objects/${resource}`, slotOf(address))) return (await get<Raw>(address)).items[0];
    const place = isAmongFirst(`namespaces/${resource}`, namespace) ? namespace : undefined;
    const bySlot = await once(`bodies/${resource}/${place ?? ''}`, async () =>
      groupBy((await list<Raw>({ type }, place)).items, ({ metadata }) => slotOf({ ...metadata, type })),
    );
    return bySlot.get(slotOf(address))?.[0];
  }

  return {
    kube,
    reader,
    discovery,
    mappings,
    now: Date.now(),
    inWorker: true,
    readFailures,
    unchecked: [],
    once,
    takeDryRun: () => dryRuns++ < MOST_DRY_RUNS,
    snapshotOf,
    takeLookup: () => lookups++ < MOST_LOOKUPS,
    list,
    get,
    bodyOf,
  };
}
