import { Option, type Command } from 'commander';
import { CAUSES } from '../../../model/diagnosis/blockers.js';
import { PHASES } from '../../../model/report/report.js';
import {
  addCommonFlags,
  addOutputFlag,
  addTargetFlags,
  addTemporalFlags,
  count,
  durationFlag,
  oneValue,
  shortValue,
} from '../options.js';
import type { Define } from '../program.js';
import { addVerboseFlag } from '../verbosity.js';

/** What names one teardown, on every command that takes one. */
export function addTeardownArgument(command: Command): Command {
  return command
    .argument('<teardown>', 'its target as KIND/NAME or KIND/NAMESPACE/NAME, its handle, or its ID')
    .argument('[name]', 'the name, where the first word is a kind')
    .option('-n, --namespace <name>', "the target's namespace (default: the context's)", shortValue);
}

export function defineReading(define: Define): void {
  const explain = define(
    'explain',
    'Say why something is stuck. Changes nothing.',
    () => import('../commands/explain.js'),
    ['namespace/shop', 'pvc/data -n shop', '-A'],
  );
  addCommonFlags(
    addVerboseFlag(addTargetFlags(explain)).option(
      '--min-age <duration>',
      'with -A, leave out younger deletions (default: 1m)',
      durationFlag,
    ),
  );

  const leftovers = define(
    'leftovers',
    'Find what earlier deletions left. Changes nothing.',
    () => import('../commands/leftovers.js'),
    ['', '-o json'],
  );
  addCommonFlags(addOutputFlag(leftovers));

  const list = define('list', 'List teardowns.', () => import('../commands/list.js'), [
    '',
    '--phase blocked --cause finalizer-pending',
    '-n shop -o json',
    '--context staging',
  ])
    .addOption(new Option('--phase <phase>', 'only in this phase').choices(PHASES))
    .addOption(new Option('--cause <cause>', 'only those blocked by this cause').choices(CAUSES))
    .option('--kind <kind>', 'only with a target of this kind, such as Namespace', oneValue)
    .option('-n, --namespace <name>', 'only with a target in this namespace', oneValue)
    .option('-A, --all-namespaces', 'in all namespaces (the default)')
    .option('--cluster <uid>', 'only in this cluster (default: that of --context, or all)', oneValue)
    .option('--limit <count>', 'list at most this many', count, 100);
  addTemporalFlags(addOutputFlag(addVerboseFlag(list, 'also show the workflow IDs')));

  const status = define(
    'status',
    'Show one teardown with its blockers and receipt.',
    () => import('../commands/status.js'),
    ['ns/shop', 'pvc/data -n shop -v', 'HANDLE -o json --exit-code', 'HANDLE --objects -o json > record.json'],
  );
  addVerboseFlag(addTeardownArgument(status))
    .option('--objects', 'list every object with what became of it')
    .option('--exit-code', "exit with the code of the teardown's outcome");
  addTemporalFlags(addOutputFlag(status));
}
