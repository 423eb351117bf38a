import { forEachSettled } from '../../../activities/kubernetes/batch.js';
import { annotate } from '../../../activities/kubernetes/editing.js';
import { createReader, joinReadings } from '../../../activities/kubernetes/reader.js';
import { removeFinalizer } from '../../../activities/kubernetes/releasing.js';
import { toLive, type RawObject } from '../../../clients/kubernetes/raw.js';
import { findTypes, storedTypes, unavailableGaps } from '../../../model/catalog.js';
import { messageOf } from '../../../model/errors.js';
import { describeGaps } from '../../../model/gaps.js';
import { describe, isTerminating, refOf, type LiveObject, type ResourceType } from '../../../model/objects.js';
import { EXIT_CODES, type Outcome } from '../../../model/report.js';
import { addedFinalizers } from '../../../model/rules/marks.js';
import { plural } from '../../../model/text.js';
import { openCluster, readConfig } from '../cluster.js';
import { confirm } from '../confirming.js';
import type { CommonFlags } from '../options.js';
import { print, say } from '../output.js';
import { describeUnverified, section } from '../views/blockers.js';

interface Flags extends CommonFlags {
  rule?: string;
  kinds?: string;
  namespace?: string;
  dryRun?: boolean;
  yes?: boolean;
}

interface Added {
  object: LiveObject;
  mark: string;
  finalizer: string;
  removed?: boolean;
  error?: string;
}

function describeAdded({ object, finalizer }: Added): string {
  return `${describe(object)}: ${finalizer}${isTerminating(object) ? ' (it is being deleted, and its cleanup is skipped)' : ''}`;
}

/** Goes by the marks on the objects and not by the config, so it also finds what a rule added that has since been removed. */
export async function run(_words: string[], flags: Flags): Promise<number> {
  const { kube, catalog } = await openCluster(flags, await readConfig(flags));
  const { namespace, kinds, rule } = flags;
  const types = (kinds ? findTypes(catalog, kinds) : storedTypes(catalog)).filter(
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
  const unverified = describeGaps([...reading.gaps, ...(kinds ? [] : unavailableGaps(catalog))]);
  say(
    `Found ${plural(found.length, 'finalizer')} that a rule added.`,
    ...section('To remove', found.map(describeAdded)),
  );

  const asks = found.length > 0 && !flags.dryRun && !flags.yes;
  if (asks) say('', 'Stop the watcher first, or it adds them again.');
  const [refusal] = asks ? await confirm(`Remove them in cluster "${kube.access.context}"?`, false) : [];
  await forEachSettled(refusal || flags.dryRun ? [] : found, new AbortController().signal, async (added) => {
    const { object, finalizer, mark } = added;
    try {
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
  await print(flags.output, { outcome, dryRun: flags.dryRun ?? false, finalizers, unverified }, () => [
    refusal
      ? `refused: ${refusal.message}. Nothing was changed.`
      : flags.dryRun
        ? 'Dry run. Nothing was changed.'
        : `${outcome}: ${plural(removed.length, 'finalizer')} removed.`,
    ...section(
      'Failed',
      failed.map(({ object, error = '' }) => `${describe(object)}: ${error}`),
    ),
    ...describeUnverified(unverified),
  ]);
  return EXIT_CODES[outcome];
}
