import { InvalidArgumentError, Option, type Command } from 'commander';
import {
  addCommonFlags,
  addFollowFlags,
  addOutputFlag,
  addPlanFlags,
  addReleaseAndClusterFlags,
  addStuckFlags,
  addTemporalFlags,
  count,
  dryRunOption,
  each,
  kustomizeOption,
  oneValue,
  PLAN_RENDERINGS,
  positiveDurationFlag,
  shortValue,
} from '../options.js';
import type { Define } from '../program.js';

/** A saved plan says what these would. */
const SAVED_IN_PLAN = [
  ...['namespace', 'allNamespaces', 'selector', 'fieldSelector', 'all', 'filename', 'kustomize', 'recursive'],
  ...['helmRelease', 'hooks', 'includeCrds', 'includeClaims', 'wholeCluster', 'except'],
  ...['overrideKeepMarkers', 'includeDependants', 'allowOutsideUsers', 'allowUnverified'],
];

function percentage(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text) || Number(text) > 100) throw new InvalidArgumentError('It must be from 0 to 100.');
  return Number(text);
}

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

function addPruneFlags(command: Command): Command {
  command
    .argument('[name]', 'a prune, or a rule that prunes, from the config')
    .option('-f, --filename <source>', 'what is desired: a manifest file, a directory, or - for standard input', each)
    .addOption(kustomizeOption())
    .option('-l, --selector <selector>', 'the label selector that nominates objects, such as app=shop', shortValue)
    .option('--kinds <kinds>', 'the kinds to prune, such as configmaps,widgets', oneValue)
    .option('-n, --namespace <name>', "the namespace to prune in (default: the context's)", shortValue)
    .addOption(new Option('-A, --all-namespaces', 'prune in all namespaces').conflicts('namespace'))
    .option('--field-manager <name>', "count this manager's server-side applies too, besides kubectl's", each)
    .addOption(dryRunOption('show the preview, and change nothing; server also tries each DELETE'))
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

export function defineChanging(define: Define): void {
  const targets = [
    'namespace/shop',
    'configmaps -n shop -l app=x',
    '-f install.yaml',
    '-k overlays/preview',
    '--helm-release shop -n shop',
    '--whole-cluster staging',
  ];
  const keepData = ['--keep-data', 'switch each volume that would be destroyed to Retain'] as const;
  const plan = define(
    'plan',
    'Show the waves, guards and warnings. Changes nothing.',
    () => import('../commands/plan.js'),
    [...targets, 'namespace/shop --why deploy/operator', 'namespace/shop --out shop.plan.yaml'],
  )
    .option('--why <object>', 'show what puts one object in its wave, as KIND/NAME or KIND/NAMESPACE/NAME', oneValue)
    .option('--out <file>', 'save the plan, for review and "delete --plan"', oneValue)
    .option(...keepData);
  addCommonFlags(addReleaseAndClusterFlags(addPlanFlags(plan, PLAN_RENDERINGS))).option(
    '--cluster-id <uid>',
    'with --out, the UID of kube-system, for callers who may not read it',
    oneValue,
  );

  const remove = define('delete', 'Show the plan, ask, run it and follow it.', () => import('../commands/delete.js'), [
    ...targets,
    'namespace/shop --backup shop.yaml --keep-data',
    '--plan shop.plan.yaml',
    'widget/blue -n shop --release-finalizer example.com/cleanup --stuck-after 2m',
  ])
    .addOption(dryRunOption('show the plan, and change nothing; server also tries each DELETE'))
    .addOption(
      new Option('--plan <file>', 'run a saved plan, and delete no more than it lists')
        .argParser(oneValue)
        .conflicts(SAVED_IN_PLAN),
    )
    .option('--backup <file>', 'first write the objects to a new file, for "restore"', oneValue)
    .option('--no-backup', 'write none, although the config has backup.directory')
    .option(...keepData);
  addStuckFlags(
    addFollowFlags(
      addReleaseAndClusterFlags(addPlanFlags(remove, ['name'])),
      'how long to follow; the teardown stays open (default: 10m)',
    ),
  );
  addTemporalFlags(remove);

  const restore = define(
    'restore',
    'Create what a backup holds and the cluster lacks.',
    () => import('../commands/restore.js'),
    ['shop.yaml', 'shop.yaml --dry-run'],
  )
    .argument('<file>', 'a file from "delete --backup", or - for standard input')
    .option('--dry-run', 'show what it would create, and change nothing')
    .option('--allow-other-cluster', 'restore into another cluster than the one that the backup is from')
    .option('-y, --yes', 'do not ask for confirmation')
    .option(
      '--timeout <duration>',
      'how long to wait for webhooks, new kinds and volumes (default: 5m)',
      positiveDurationFlag,
    );
  addTemporalFlags(addOutputFlag(restore));

  addPruneFlags(
    define('prune', 'Delete what is owned but no longer desired.', () => import('../commands/prune.js'), [
      '-f a/ -f b/ -n shop -l app=x --kinds configmaps,widgets',
      'shop --config teardown.yaml --dry-run',
    ]),
  );

  const collect = define(
    'collect-zombies',
    'Delete pool account objects that never got an AWS account.',
    () => import('../commands/collect-zombies.js'),
    ['--dry-run', '--config teardown.yaml --yes'],
  )
    .option('--rule <name>', 'the rule to use, if the config has several for AWS accounts', oneValue)
    .addOption(dryRunOption('list them, and change nothing; server also tries each DELETE'))
    .option('--stuck-after <duration>', 'no progress for this long means blocked (default: 1m)', positiveDurationFlag);
  addTemporalFlags(addOutputFlag(addFollowFlags(collect, 'how long to follow; the sweep stays open (default: 10m)')));

  const replace = define(
    'replace',
    'Update objects, and delete and recreate those in which an immutable field changes.',
    () => import('../commands/replace.js'),
    ['-f deployment.yaml', '-f statefulset.yaml --cascade=orphan', '-f job.yaml -n shop --yes --no-wait-ready'],
  )
    .option('-f, --filename <source>', 'a manifest file, a directory, or - for standard input', each)
    .addOption(kustomizeOption())
    .option('-R, --recursive', 'also read the subdirectories of a directory')
    .option('-n, --namespace <name>', "for manifests that name none (default: the context's)", shortValue)
    .addOption(
      new Option('--cascade <policy>', 'delete what the old object owns first, or keep it')
        .choices(['foreground', 'orphan'])
        .default('foreground'),
    )
    .addOption(dryRunOption('show the plan, and change nothing; server also tries each DELETE'))
    .option('--no-wait-ready', 'end once the objects are written, without waiting for their rollout')
    .option('--allow-data-loss', 'let claims, volumes, namespaces and CRDs be deleted, with all that they hold')
    .option('--allow-outside-users', 'delete what objects that stay still need, and record them')
    .option('--max-objects <count>', 'refuse a deletion that covers more objects', count)
    .option('--override-keep-markers', 'delete objects that Helm, Argo CD, Flux or kapp were told to keep')
    .option('--allow-unverified', 'go on although some kinds cannot be read, and record them');
  addStuckFlags(
    addFollowFlags(addOutputFlag(replace), 'how long to follow; the replacement stays open (default: 10m)'),
  );
  addTemporalFlags(replace);
}
