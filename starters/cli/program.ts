import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { CAUSES } from '../../model/blockers.js';
import { PHASES, type DecisionName } from '../../model/report.js';
import { printable } from '../../model/text.js';
import {
  addCommonFlags,
  addFollowFlags,
  addOutputFlag,
  addPlanFlags,
  addTargetFlags,
  addTemporalFlags,
  count,
  duration,
  each,
  eachFinalizer,
  oneValue,
  positiveDuration,
  shortValue,
} from './options.js';
import { addPruneFlags } from './prune-options.js';

/** Each command's code is imported only when it runs, so that `--help` and the read-only commands start fast. */
type Load = () => Promise<{ run(words: string[], flags: never): Promise<number> }>;
type Define = (name: string, summary: string, load: Load, examples: string[]) => Command;

export function createProgram(exit: (code: number) => void): Command {
  const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };
  const program = new Command('teardown')
    .description('Ordered, guarded and durable deletion for Kubernetes.')
    .version(version)
    .exitOverride()
    .configureOutput({
      outputError(text, write) {
        write(text.split('\n').map(printable).join('\n'));
      },
    });
  const defineUnder =
    (parent: Command): Define =>
    (name, summary, load, examples) => {
      const command = parent.command(name).description(summary);
      const words = parent === program ? name : `${parent.name()} ${name}`;
      command.addHelpText(
        'after',
        ['', 'Examples:', ...examples.map((example) => `  teardown ${words} ${example}`.trimEnd())].join('\n'),
      );
      return command.action(async () => {
        exit(await (await load()).run(command.args, command.opts<never>()));
      });
    };
  const define = defineUnder(program);
  defineDeleting(define);
  defineCollecting(define);
  defineReplacing(define);
  defineReading(define);
  defineDecisions(define);
  defineProcesses(define);
  defineConfig(defineUnder(program.command('config').description('Check a config, or print its JSON Schema.')));
  return program;
}

function defineDeleting(define: Define): void {
  const targets = ['namespace/shop', 'configmaps -n shop -l app=x', '-f install.yaml'];
  addCommonFlags(
    addPlanFlags(
      define(
        'plan',
        'Show the waves, guards and warnings. Changes nothing.',
        () => import('./commands/plan.js'),
        targets,
      ),
    ),
  );

  const remove = define('delete', 'Show the plan, ask, run it and follow it.', () => import('./commands/delete.js'), [
    ...targets,
    'widget/blue -n shop --release-finalizer example.com/cleanup --stuck-after 2m',
  ]);
  addFollowFlags(addPlanFlags(remove), 'how long to follow; the teardown stays open (default: 10m)')
    .option('--stuck-after <duration>', 'no progress for this long means blocked (default: 1m)', positiveDuration)
    .option('--release-finalizer <name>', 'once stuck, remove this one finalizer, and end "forced"', eachFinalizer);
  addTemporalFlags(remove);

  addPruneFlags(
    define('prune', 'Delete what is owned but no longer desired.', () => import('./commands/prune.js'), [
      '-f a/ -f b/ -n shop -l app=x --kinds configmaps,widgets',
      'shop --config teardown.yaml --dry-run',
    ]),
  );
}

function defineReplacing(define: Define): void {
  const replace = define(
    'replace',
    'Update objects, and delete and recreate those in which an immutable field changes.',
    () => import('./commands/replace.js'),
    ['-f deployment.yaml', '-f statefulset.yaml --cascade=orphan', '-f job.yaml -n shop --yes --no-wait-ready'],
  )
    .requiredOption('-f, --filename <source>', 'a manifest file, a directory, or - for standard input', each)
    .option('-R, --recursive', 'also read the subdirectories of a directory')
    .option('-n, --namespace <name>', "for manifests that name none (default: the context's)", shortValue)
    .addOption(
      new Option('--cascade <policy>', 'delete what the old object owns first, or keep it')
        .choices(['foreground', 'orphan'])
        .default('foreground'),
    )
    .option('--no-wait-ready', 'end once the objects are written, without waiting for their rollout')
    .option('--allow-data-loss', 'let claims, volumes, namespaces and CRDs be deleted, with all that they hold')
    .option('--max-objects <count>', 'refuse a deletion that covers more objects', count)
    .option('--override-keep-markers', 'delete objects that Helm, Argo CD, Flux or kapp were told to keep')
    .option('--allow-unverified', 'go on although some kinds cannot be read, and record them');
  addFollowFlags(addOutputFlag(replace), 'how long to follow; the replacement stays open (default: 10m)')
    .option('--stuck-after <duration>', 'no progress for this long means blocked (default: 1m)', positiveDuration)
    .option('--release-finalizer <name>', 'once stuck, remove this one finalizer, and end "forced"', eachFinalizer);
  addTemporalFlags(replace);
}

function defineCollecting(define: Define): void {
  const collect = define(
    'collect-zombies',
    'Delete pool account objects that never got an AWS account.',
    () => import('./commands/collect-zombies.js'),
    ['--dry-run', '--config teardown.yaml --yes'],
  )
    .option('--rule <name>', 'the rule to use, if the config has several for AWS accounts', oneValue)
    .option('--dry-run', 'list them, and change nothing')
    .option('--stuck-after <duration>', 'no progress for this long means blocked (default: 1m)', positiveDuration);
  addTemporalFlags(addOutputFlag(addFollowFlags(collect, 'how long to follow; the sweep stays open (default: 10m)')));
}

function defineReading(define: Define): void {
  const explain = define(
    'explain',
    'Say why something is stuck. Changes nothing.',
    () => import('./commands/explain.js'),
    ['namespace/shop', 'pvc/data -n shop', '-A'],
  );
  addCommonFlags(
    addTargetFlags(explain).option(
      '--min-age <duration>',
      'with -A, leave out younger deletions (default: 1m)',
      duration,
    ),
  );

  const list = define('list', 'List teardowns.', () => import('./commands/list.js'), [
    '',
    '--phase blocked --cause finalizer-pending',
    '-n shop -o json',
  ])
    .addOption(new Option('--phase <phase>', 'only in this phase').choices(PHASES))
    .addOption(new Option('--cause <cause>', 'only those blocked by this cause').choices(CAUSES))
    .option('--kind <kind>', 'only with a target of this kind, such as Namespace', oneValue)
    .option('-n, --namespace <name>', 'only with a target in this namespace', oneValue)
    .option('-A, --all-namespaces', 'in all namespaces (the default)')
    .option('--cluster <uid>', 'only in this cluster', oneValue)
    .option('--limit <count>', 'list at most this many', count, 100);
  addTemporalFlags(addOutputFlag(list));

  const status = define(
    'status',
    'Show one teardown with its blockers and receipt.',
    () => import('./commands/status.js'),
    ['ID', 'ID -o json --exit-code'],
  )
    .argument('<id>', 'the teardown')
    .option('--exit-code', "exit with the code of the teardown's outcome");
  addTemporalFlags(addOutputFlag(status));
}

function defineDecisions(define: Define): void {
  const decision = (
    name: DecisionName,
    summary: string,
    examples: string[],
    addOwn?: (command: Command) => Command,
  ): void => {
    const load: Load = async () => (await import('./commands/decide.js')).commandFor(name);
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

function defineProcesses(define: Define): void {
  addTemporalFlags(
    define('worker', "Run this cluster's teardowns.", () => import('./commands/worker.js'), ['--config teardown.yaml']),
  );
  addCommonFlags(
    define(
      'up',
      'Run local Temporal with its Web UI, a worker and the watcher, in the foreground.',
      () => import('./commands/up.js'),
      ['', '--config teardown.yaml'],
    ),
  );

  const watch = define(
    'watch',
    'Start cleanups, adoptions and expiries as the config says.',
    () => import('./commands/watch.js'),
    ['--config teardown.yaml', '--config teardown.yaml --dry-run'],
  )
    .option('--dry-run', 'log what would be started, and change nothing')
    .option('--health-port <port>', 'serve /healthz and /readyz on this port', count)
    .option('--health-host <address>', 'the address of that port', '127.0.0.1');
  addTemporalFlags(watch);

  const remove = define(
    'remove-finalizers',
    'Take off the finalizers that rules added, before uninstalling.',
    () => import('./commands/remove-finalizers.js'),
    ['--dry-run', '--rule databases --yes'],
  )
    .option('--rule <name>', 'only those that this rule added', oneValue)
    .option('--kinds <kinds>', 'only look at these kinds (default: all)', oneValue)
    .option('-n, --namespace <name>', 'only look in this namespace (default: all)', oneValue)
    .option('--dry-run', 'list them, and change nothing')
    .option('-y, --yes', 'do not ask for confirmation');
  addCommonFlags(addOutputFlag(remove));
}

function defineConfig(define: Define): void {
  const check = define(
    'check',
    'Validate a config, and report the permissions that it lacks.',
    () => import('./commands/config-check.js'),
    ['teardown.yaml', 'teardown.yaml --offline'],
  )
    .argument('[file]', 'the config (default: --config)')
    .option('--offline', 'validate the file alone, without a cluster');
  addCommonFlags(addOutputFlag(check));
  define('schema', 'Print the JSON Schema of the config.', () => import('./commands/config-schema.js'), [
    '> teardown.schema.json',
  ]);
}
