import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { unique } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { classify, isWaiting } from '../../model/kubernetes/failures.js';
import {
  describe,
  refOf,
  type LiveObject,
  type ObjectIdentity,
  type ResourceType,
} from '../../model/kubernetes/objects.js';
import { createGuardCheck, type GuardPolicy } from '../../model/plan/guards.js';
import { MOST_LISTED, type Change } from '../../model/report/report.js';
import { installedType } from '../../model/rules/installed.js';
import { noteCutShort, type CleanupJob, type Tally } from '../../model/rules/protocol.js';
import { optInAnnotations, triggerOf, type Trigger, type TriggerEnd } from '../../model/rules/triggers.js';
import { clip } from '../../model/text/text.js';
import { excuseKind, MissingKindError, readPinned, UnservedKindError } from '../kubernetes/discovery.js';
import type { ThrottleLog } from '../throttle-log.js';

/** The object no longer calls for this job. */
export class TriggerChanged extends Error {
  constructor(readonly found: Trigger | TriggerEnd) {
    super(found);
  }
}

class Guarded extends Error {}

/** What every cleanup works with. */
export interface CleanupContext {
  kube: Kube;
  job: CleanupJob;
  tally: Tally;
  signal: AbortSignal;
  guards: GuardPolicy;
  throttling: ThrottleLog;
  discovery(fresh?: boolean): Promise<Discovery>;
  /** Undefined for an optional kind that is not installed, and so has no objects. Any other that is not served throws. */
  typeOf(kind: string): Promise<ResourceType | undefined>;
  /** Throws unless the job is still wanted. It comes before every write. */
  beforeWrite(): Promise<void>;
  checkGuards(object: LiveObject): void;
  /** Runs one piece of work. If it fails, the others still run and the attempt fails at its end. */
  step(object: ObjectIdentity, work: () => Promise<void>): Promise<void>;
  did(action: Change['action'], object: ObjectIdentity): void;
  keep(object: ObjectIdentity, why: string): void;
}

export function triggerIn(
  { rule, object }: Omit<CleanupJob, 'trigger'>,
  raw: RawObject | undefined,
): Trigger | TriggerEnd {
  return triggerOf(
    rule,
    raw?.metadata.uid === object.uid ? toLive(object.type, raw, optInAnnotations(rule)) : undefined,
  );
}

export async function readTrigger(kube: Kube, job: Omit<CleanupJob, 'trigger'>): Promise<Trigger | TriggerEnd> {
  return triggerIn(job, (await readPinned(kube, job.object))?.raw);
}

/** A kind that cannot be read says nothing about whether the cleanup would fail, so no rule releases over it. */
export function holdIfUnserved(tally: Tally, error: unknown): void {
  if (!(error instanceof UnservedKindError) && !isWaiting(error, 'kind-not-served')) return;
  tally.verdict = { release: 'by-hand', ...tally.verdict, ...(error instanceof MissingKindError && { final: true }) };
}

type Essentials = Pick<CleanupContext, 'kube' | 'job' | 'tally' | 'signal' | 'guards' | 'throttling' | 'discovery'>;

/** `confirm` asks the workflow whether it still wants the work. Once is enough: later news comes as cancellation. */
export function createContext(essentials: Essentials, confirm: () => Promise<void>): CleanupContext {
  const { kube, job, tally, signal, guards, throttling } = essentials;
  const judge = createGuardCheck(guards);
  let confirmed: Promise<void> | undefined;
  let hasWritten = false;
  const add = <Item>(list: Item[], item: Item): void => {
    if (list.length < MOST_LISTED) list.push(item);
  };
  return {
    ...essentials,
    async typeOf(kind) {
      let discovery = await essentials.discovery();
      // "Not installed" lets a finalizer go, so it must come from a fresh discovery.
      if (!installedType(discovery, kind)) discovery = await essentials.discovery(true);
      const type = installedType(discovery, kind);
      if (type) {
        tally.served = unique([...(tally.served ?? []), kind]);
        return type;
      }
      await excuseKind(kube, discovery, kind, [job.rule.optionalKinds, tally.served].flat().includes(kind));
      if (!tally.unverified.some(({ what }) => what === kind))
        tally.unverified.push({ what: kind, why: 'the cluster serves no such kind' });
      return undefined;
    },
    async beforeWrite() {
      await (confirmed ??= confirm());
      const found = await readTrigger(kube, job);
      signal.throwIfAborted();
      if (found !== job.trigger) throw new TriggerChanged(found);
      hasWritten = true;
    },
    checkGuards(object) {
      const verdict = judge(object);
      if (verdict) throw new Guarded(`${describe(object)} ${verdict.why}`);
    },
    async step(object, work) {
      try {
        await work();
      } catch (error) {
        const isClearNo =
          error instanceof TriggerChanged || error instanceof Guarded || classify(error).class !== 'transient';
        if (hasWritten && !isClearNo) noteCutShort(tally);
        if (error instanceof TriggerChanged || signal.aborted) throw error;
        await confirmed;
        throttling.note(error);
        holdIfUnserved(tally, error);
        tally.failures++;
        add(tally.failed, {
          object: refOf(object),
          why: clip(messageOf(error), 400),
          ...(error instanceof Guarded && { guarded: true }),
        });
      }
    },
    did(action, object) {
      tally[action === 'deleted' ? 'deleted' : 'changed']++;
      add(tally.changes, { object: refOf(object), action });
    },
    keep(object, why) {
      if (!tally.kept.some((kept) => kept.object.uid === object.uid)) add(tally.kept, { object: refOf(object), why });
    },
  };
}
