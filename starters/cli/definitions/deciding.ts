import { Option, type Command } from 'commander';
import type { DecisionName } from '../../../model/report/decision-record.js';
import { addFollowFlags, addOutputFlag, addTemporalFlags, oneValue, reasonFlag } from '../options.js';
import type { Define, Load } from '../program.js';
import { addTeardownArgument } from './reading.js';

export function defineDecisions(define: Define): void {
  const decision = (
    name: DecisionName,
    summary: string,
    examples: string[],
    addOwn?: (command: Command) => Command,
  ): void => {
    const load: Load = async () => (await import('../commands/decide.js')).commandFor(name);
    const command = addTeardownArgument(define(name, summary, load, examples));
    addOwn?.(command);
    command
      .addOption(
        new Option('--reason <text>', 'why, for the receipt')
          // Nothing may stand in the way of an abort.
          .argParser(name === 'abort' ? oneValue : reasonFlag)
          .makeOptionMandatory(name === 'release' || name === 'skip'),
      )
      .option('--by <name>', 'who, for the receipt (default: user@host)', oneValue);
    addTemporalFlags(addOutputFlag(addFollowFlags(command, 'then follow the teardown for this long')));
  };
  const oneBlocker = (command: Command): Command =>
    command.option('--uid <uid>', 'only the blocker with this UID', oneValue);

  decision('retry', 'Try again now, with a fresh retry budget.', ['ns/shop', 'pvc/data -n shop']);
  decision(
    'release',
    'Remove one finalizer from the objects that it blocks, or force-delete one pod.',
    [
      'ns/shop --finalizer example.com/cleanup --reason "bucket removed by hand"',
      'HANDLE --pod-uid UID --reason "node is powered off"',
    ],
    (command) =>
      oneBlocker(command)
        .option('--finalizer <name>', 'the finalizer to remove', oneValue)
        .addOption(
          new Option('--pod-uid <uid>', 'the pod to force-delete').argParser(oneValue).conflicts(['finalizer', 'uid']),
        ),
  );
  decision(
    'skip',
    'Leave the blocked objects behind, and go on where that is safe.',
    ['ns/shop --reason "still in use"'],
    oneBlocker,
  );
  decision('approve', 'Let exactly the waiting plan run.', ['HANDLE --plan 3f9a1c07b2de'], (command) =>
    command.requiredOption('--plan <digest>', "the waiting plan's short digest", oneValue),
  );
  decision('abort', 'Start nothing more, and end incomplete.', ['ns/shop --reason "wrong namespace"']);
}
