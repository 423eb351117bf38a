import { findPayerHold, markedPayerHold } from '../../../activities/aws/accounts.js';
import { forEachSettled } from '../../../activities/kubernetes/batch.js';
import { annotate, removeFinalizer } from '../../../activities/kubernetes/edit.js';
import { createReader, joinReadings } from '../../../activities/kubernetes/reader.js';
import { createGateway, type Gateway } from '../../../clients/aws/gateway.js';
import { toLive, type RawObject } from '../../../clients/kubernetes/raw.js';
import { getLive } from '../../../clients/kubernetes/read.js';
import { patchAsRead } from '../../../clients/kubernetes/write.js';
import { messageOf } from '../../../model/errors.js';
import { findTypes, storedTypes, unavailableFailures } from '../../../model/kubernetes/discovery.js';
import { describeReadFailures } from '../../../model/kubernetes/failures.js';
import { whyNotForRules } from '../../../model/kubernetes/finalizers.js';
import {
  describe,
  isTerminating,
  refOf,
  type LiveObject,
  type ResourceType,
} from '../../../model/kubernetes/objects.js';
import { EXIT_CODES, type Outcome } from '../../../model/report/report.js';
import { isOfKinds } from '../../../model/rules/installed.js';
import { addedFinalizers } from '../../../model/rules/marks.js';
import { accountRules } from '../../../model/rules/rule.js';
import { plural } from '../../../model/text/text.js';
import { openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import { confirm } from '../confirm.js';
import type { CommonFlags, DryRunFlags } from '../options.js';
import { print, say } from '../output.js';
import { describeUnverified, section } from '../views/blockers.js';

interface Flags extends CommonFlags, DryRunFlags {
  rule?: string;
  kinds?: string;
  namespace?: string;
  yes?: boolean;
}

interface Added {
  object: LiveObject;
  mark: string;
  finalizer: string;
  removed?: boolean;
  /** Why it has to stay, or could not be removed. */
  error?: string;
}

/** Without the config, a rule's finalizer can have any name, so the kind counts too. */
async function whyHeld(
  { kube, discovery, config }: Cluster,
  gateway: Gateway,
  { object, finalizer }: Added,
): Promise<string | undefined> {
  // Anyone who may annotate an object can write a rule's mark on it.
  const whyNot = whyNotForRules(finalizer);
  if (whyNot !== undefined) return whyNot;
  const rules = accountRules(config).filter(
    (rule) => rule.finalizer === finalizer || isOfKinds(discovery, object, rule.kinds),
  );
  const hold = (await findPayerHold(kube, rules, object, gateway)) ?? markedPayerHold(object);
  // A doubt matters only where the removal would let the object go.
  return hold && (hold.isPayer || isTerminating(object)) ? hold.why : undefined;
}

function describeFailure({ object, error = '' }: Added): string {
  return `${describe(object)}: ${error}`;
}

function describeAdded({ object, finalizer }: Added): string {
  return `${describe(object)}: ${finalizer}${isTerminating(object) ? ' (it is being deleted, and its cleanup is skipped)' : ''}`;
}

/** Goes by the marks on the objects and not by the config, so it also finds what a rule added that has since been removed. */
export async function run(_words: string[], flags: Flags): Promise<number> {
  const cluster = await openCluster(flags, await readConfig(flags));
  const { kube, discovery, config } = cluster;
  const { namespace, kinds, rule } = flags;
  const types = (kinds ? findTypes(discovery, kinds) : storedTypes(discovery)).filter(
    ({ namespaced }) => namespaced || !namespace,
  );
  const addedTo =
    (type: ResourceType) =>
    (raw: RawObject): Added[] => {
      const object = toLive(type, raw);
      return addedFinalizers(object)
        .filter((added) => !rule || added.rule === rule)
        .map((added) => ({ object, ...added }));
    };
  const reader = createReader(kube);
  const reading = joinReadings(
    await Promise.all(
      types.map((type) => reader.list({ type, keep: addedTo(type) }, namespace ? [namespace] : [], !namespace)),
    ),
  );
  const found = reading.items.flat();
  const unverified = describeReadFailures([...reading.readFailures, ...(kinds ? [] : unavailableFailures(discovery))]);
  const { signal } = new AbortController();
  const gateway = createGateway(config.aws);
  await forEachSettled(found, signal, async (added) => {
    added.error = await whyHeld(cluster, gateway, added).catch(messageOf);
  });
  const removable = found.filter(({ error }) => error === undefined);
  say(
    `Found ${plural(found.length, 'finalizer')} that a rule added.`,
    ...section('To remove', removable.map(describeAdded)),
    ...section('To keep', found.filter(({ error }) => error !== undefined).map(describeFailure)),
  );

  const asks = removable.length > 0 && !flags.dryRun && !flags.yes;
  if (asks) say('', 'Stop the watcher first, or it adds them again.');
  const [refusal] = asks ? await confirm(`Remove them in cluster "${kube.access.context}"?`, false) : [];
  await forEachSettled(refusal || flags.dryRun === 'client' ? [] : removable, signal, async (added) => {
    const { object, finalizer, mark } = added;
    try {
      if (flags.dryRun) {
        const finalizers = object.finalizers.filter((other) => other !== finalizer);
        await patchAsRead(kube, object, { metadata: { finalizers } }, { dryRun: true });
        return;
      }
      // The object may have been deleted, or listed as a payer, while the question waited.
      if (asks) {
        const fresh = await getLive(kube, object);
        if (fresh?.uid === object.uid) added.object = fresh;
        added.error = await whyHeld(cluster, gateway, added);
      }
      if (added.error !== undefined) return;
      added.removed = await removeFinalizer(kube, object, finalizer, { annotations: [mark] });
      if (!added.removed) await annotate(kube, object, { [mark]: null });
    } catch (error) {
      added.error = messageOf(error);
    }
  });

  const failed = found.filter(({ error }) => error !== undefined);
  const removed = found.filter((added) => added.removed);
  const done = removed.some(({ object }) => isTerminating(object)) ? 'forced' : 'clean';
  const outcome: Outcome = refusal ? 'refused' : failed.length + unverified.length > 0 ? 'incomplete' : done;
  const finalizers = found.map(({ object, finalizer, removed = false, error }) => ({
    object: refOf(object),
    finalizer,
    terminating: isTerminating(object),
    removed,
    error,
  }));
  await print(flags.output, { outcome, dryRun: !!flags.dryRun, finalizers, unverified }, () => [
    refusal
      ? `refused: ${refusal.message}. Nothing was changed.`
      : flags.dryRun
        ? 'Dry run. Nothing was changed.'
        : `${outcome}: ${plural(removed.length, 'finalizer')} removed.`,
    ...section('Not removed', failed.map(describeFailure)),
    ...describeUnverified(unverified),
  ]);
  return EXIT_CODES[outcome];
}
