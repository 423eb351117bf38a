import { Option, type Command } from 'commander';
import type { DecisionName } from '../../../model/report/report.js';
import { addFollowFlags, addOutputFlag, addTemporalFlags, oneValue } from '../options.js';
import type { Define, Load } from '../program.js';

export function defineDecisions(define: Define): void {
  const decision = (
    name: DecisionName,
    summary: string,
    examples: string[],
    addOwn?: (command: Command) => Command,
  ): void => {
    const load: Load = async () => (await import('../commands/decide.js')).commandFor(name);
    const command = define(name, summary, load, examples).argument('<id>', 'the teardown');
    addOwn?.(command);
    command
      .addOption(
        new Option('--reason <text>', 'why, for the receipt')
          .argParser(oneValue)
          .makeOptionMandatory(name === 'release' || name === 'skip'),
      )
      .option('--by <name>', 'who, for the receipt (default: user@host)', oneValue);
    addTemporalFlags(addOutputFlag(addFollowFlags(command, 'then follow the teardown for this long')));
  };
  const oneBlocker = (command: Command): Command =>
    command.option('--uid <uid>', 'only the blocker with this UID', oneValue);

  decision('retry', 'Try again now, with a fresh retry budget.', ['ID']);
  decision(
    'release',
    'Remove one finalizer from the objects that it blocks, or force-delete one pod.',
    [
      'ID --finalizer example.com/cleanup --reason "bucket removed by hand"',
      'ID --pod-uid UID --reason "node is powered off"',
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
    ['ID --reason "still in use"'],
    oneBlocker,
  );
  decision('approve', 'Let exactly the waiting plan run.', ['ID --plan 3f9a1c07b2de'], (command) =>
    command.requiredOption('--plan <digest>', "the waiting plan's short digest", oneValue),
  );
  decision('abort', 'Start nothing more, and end incomplete.', ['ID --reason "wrong namespace"']);
}
