import { Argument, InvalidArgumentError, type Command } from 'commander';
import { addCommonFlags, addOutputFlag, addTemporalFlags, dryRunOption, oneValue } from '../options.js';
import type { Define } from '../program.js';

function port(text: string): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It must be a port, from 1 to 65535.');
  return Number(text);
}

function addHealthFlags(command: Command): Command {
  return command
    .option('--health-port <port>', 'serve /healthz, /readyz and /metrics on this port', port)
    .option('--health-host <address>', 'the address of that port (default: 127.0.0.1)', oneValue);
}

export function defineProcesses(define: Define): void {
  addTemporalFlags(
    addHealthFlags(
      define('worker', "Run this cluster's teardowns.", () => import('../commands/worker.js'), [
        '--config teardown.yaml',
        '--health-port 9090 --health-host 0.0.0.0',
      ]),
    ),
  );
  addCommonFlags(
    addHealthFlags(
      define(
        'up',
        'Run local Temporal with its Web UI, a worker and the watcher, in the foreground.',
        () => import('../commands/up.js'),
        ['', '--config teardown.yaml'],
      ).option(
        '--allow-plain-signals',
        'accept release, skip and approve from the Web UI, and so from every user of this machine',
      ),
    ),
  );

  const watch = define(
    'watch',
    'Start cleanups, adoptions and expiries as the config says.',
    () => import('../commands/watch.js'),
    ['--config teardown.yaml', '--config teardown.yaml --dry-run'],
  ).addOption(dryRunOption('log what would be started, and change nothing'));
  addTemporalFlags(addHealthFlags(watch));

  const remove = define(
    'remove-finalizers',
    'Take off the finalizers that rules added, before uninstalling.',
    () => import('../commands/remove-finalizers.js'),
    ['--dry-run', '--rule databases --yes'],
  )
    .option('--rule <name>', 'only those that this rule added', oneValue)
    .option('--kinds <kinds>', 'only look at these kinds (default: all)', oneValue)
    .option('-n, --namespace <name>', 'only look in this namespace (default: all)', oneValue)
    .addOption(dryRunOption('list them, and change nothing; server also tries each patch'))
    .option('-y, --yes', 'do not ask for confirmation');
  addCommonFlags(addOutputFlag(remove));

  define(
    'completion',
    'Print the script that completes commands in a shell.',
    () => import('../commands/completion.js'),
    [
      'bash > ~/.local/share/bash-completion/completions/teardown',
      'zsh > ~/.zfunc/_teardown',
      'fish > ~/.config/fish/completions/teardown.fish',
    ],
  ).addArgument(new Argument('<shell>', 'bash, zsh or fish').choices(['bash', 'zsh', 'fish']));
}

export function defineConfig(define: Define): void {
  const check = define(
    'check',
    'Validate a config, and report the permissions that it lacks.',
    () => import('../commands/config-check.js'),
    ['teardown.yaml', 'teardown.yaml --offline'],
  )
    .argument('[file]', 'the config (default: --config)')
    .option('--offline', 'validate the file alone, without a cluster');
  addCommonFlags(addOutputFlag(check));
  define('schema', 'Print the JSON Schema of the config.', () => import('../commands/config-schema.js'), [
    '> teardown.schema.json',
  ]);
}
