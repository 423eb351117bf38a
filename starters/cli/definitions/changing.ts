import { Option } from 'commander';
import {
  addCommonFlags,
  addFollowFlags,
  addOutputFlag,
  addPlanFlags,
  addStuckFlags,
  addTemporalFlags,
  count,
  each,
  oneValue,
  positiveDurationFlag,
  shortValue,
} from '../options.js';
import type { Define } from './define.js';
import { addPruneFlags } from './prune-options.js';

export function defineDeleting(define: Define): void {
  const targets = ['namespace/shop', 'configmaps -n shop -l app=x', '-f install.yaml'];
  addCommonFlags(
    addPlanFlags(
      define(
        'plan',
        'Show the waves, guards and warnings. Changes nothing.',
        () => import('../commands/plan.js'),
        targets,
      ),
    ),
  );

  const remove = define('delete', 'Show the plan, ask, run it and follow it.', () => import('../commands/delete.js'), [
    ...targets,
    'widget/blue -n shop --release-finalizer example.com/cleanup --stuck-after 2m',
  ]);
  addStuckFlags(addFollowFlags(addPlanFlags(remove), 'how long to follow; the teardown stays open (default: 10m)'));
  addTemporalFlags(remove);

  addPruneFlags(
    define('prune', 'Delete what is owned but no longer desired.', () => import('../commands/prune.js'), [
      '-f a/ -f b/ -n shop -l app=x --kinds configmaps,widgets',
      'shop --config teardown.yaml --dry-run',
    ]),
  );
}

export function defineCollecting(define: Define): void {
  const collect = define(
    'collect-zombies',
    'Delete pool account objects that never got an AWS account.',
    () => import('../commands/collect-zombies.js'),
    ['--dry-run', '--config teardown.yaml --yes'],
  )
    .option('--rule <name>', 'the rule to use, if the config has several for AWS accounts', oneValue)
    .option('--dry-run', 'list them, and change nothing')
    .option('--stuck-after <duration>', 'no progress for this long means blocked (default: 1m)', positiveDurationFlag);
  addTemporalFlags(addOutputFlag(addFollowFlags(collect, 'how long to follow; the sweep stays open (default: 10m)')));
}

export function defineReplacing(define: Define): void {
  const replace = define(
    'replace',
    'Update objects, and delete and recreate those in which an immutable field changes.',
    () => import('../commands/replace.js'),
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
  addStuckFlags(
    addFollowFlags(addOutputFlag(replace), 'how long to follow; the replacement stays open (default: 10m)'),
  );
  addTemporalFlags(replace);
}
