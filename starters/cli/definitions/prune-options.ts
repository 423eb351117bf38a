import { InvalidArgumentError, Option, type Command } from 'commander';
import {
  addFollowFlags,
  addOutputFlag,
  addStuckFlags,
  addTemporalFlags,
  count,
  each,
  oneValue,
  shortValue,
} from '../options.js';

function percentage(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text) || Number(text) > 100) throw new InvalidArgumentError('It must be from 0 to 100.');
  return Number(text);
}

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function addPruneFlags(command: Command): Command {
  command
    .argument('[name]', 'a prune, or a rule that prunes, from the config')
    .option('-f, --filename <source>', 'what is desired: a manifest file, a directory, or - for standard input', each)
    .option('-l, --selector <selector>', 'the label selector that nominates objects, such as app=shop', shortValue)
    .option('--kinds <kinds>', 'the kinds to prune, such as configmaps,widgets', oneValue)
    .option('-n, --namespace <name>', "the namespace to prune in (default: the context's)", shortValue)
    .addOption(new Option('-A, --all-namespaces', 'prune in all namespaces').conflicts('namespace'))
    .option('--field-manager <name>', "count this manager's server-side applies too, besides kubectl's", each)
    .option('--dry-run', 'show the preview, and change nothing')
    .option('--allow-empty', 'accept a source that holds no objects')
    .option(
      '--threshold-percent <percent>',
      'refuse to remove more than this share of the owned set (default: 50)',
      percentage,
    )
    .option('--threshold-count <count>', 'unless that is no more than this many (default: 5)', wholeNumber)
    .option('--max-objects <count>', 'refuse a plan with more objects', count)
    .option('--override-keep-markers', 'delete objects that Helm, Argo CD, Flux or kapp were told to keep')
    .option('--allow-unverified', 'go on although the guards cannot read some kinds, and record them');
  addStuckFlags(addFollowFlags(addOutputFlag(command), 'how long to follow; the prune stays open (default: 10m)'));
  return addTemporalFlags(command);
}
