import { addCommonFlags, addOutputFlag, addTemporalFlags, count, oneValue } from '../options.js';
import type { Define } from './define.js';

export function defineProcesses(define: Define): void {
  addTemporalFlags(
    define('worker', "Run this cluster's teardowns.", () => import('../commands/worker.js'), [
      '--config teardown.yaml',
    ]),
  );
  addCommonFlags(
    define(
      'up',
      'Run local Temporal with its Web UI, a worker and the watcher, in the foreground.',
      () => import('../commands/up.js'),
      ['', '--config teardown.yaml'],
    ),
  );

  const watch = define(
    'watch',
    'Start cleanups, adoptions and expiries as the config says.',
    () => import('../commands/watch.js'),
    ['--config teardown.yaml', '--config teardown.yaml --dry-run'],
  )
    .option('--dry-run', 'log what would be started, and change nothing')
    .option('--health-port <port>', 'serve /healthz and /readyz on this port', count)
    .option('--health-host <address>', 'the address of that port', '127.0.0.1');
  addTemporalFlags(watch);

  const remove = define(
    'remove-finalizers',
    'Take off the finalizers that rules added, before uninstalling.',
    () => import('../commands/remove-finalizers.js'),
    ['--dry-run', '--rule databases --yes'],
  )
    .option('--rule <name>', 'only those that this rule added', oneValue)
    .option('--kinds <kinds>', 'only look at these kinds (default: all)', oneValue)
    .option('-n, --namespace <name>', 'only look in this namespace (default: all)', oneValue)
    .option('--dry-run', 'list them, and change nothing')
    .option('-y, --yes', 'do not ask for confirmation');
  addCommonFlags(addOutputFlag(remove));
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
