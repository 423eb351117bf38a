import { InvalidArgumentError, Option, type Command } from 'commander';
import { isPlaceholder, PLACEHOLDER_ADVICE } from '../../model/execution/placeholders.js';
import { whyNotReleasable } from '../../model/kubernetes/finalizers.js';
import { DURATION_HINT, parseDuration } from '../../model/text/duration.js';
import type { ClusterFlags } from '../requests/cluster.js';
import type { Format } from './output.js';
import { addVerboseFlag } from './verbosity.js';

/** The values of `-o` that are text of their own, and no document. */
export type Rendering = 'name' | 'markdown' | 'dot';
export const PLAN_RENDERINGS: Rendering[] = ['name', 'markdown', 'dot'];

export interface CommonFlags extends ClusterFlags {
  output?: Format;
  rendering?: Rendering;
}

export interface DryRunFlags {
  dryRun?: 'client' | 'server' | false;
}

export interface TemporalFlags extends CommonFlags {
  local?: boolean;
  address?: string;
  temporalNamespace?: string;
  profile?: string;
  clusterId?: string;
}

export interface FollowFlags {
  yes?: boolean;
  wait: boolean;
  /** --wait was written out. */
  waitGiven?: boolean;
  timeout?: number;
}

const FORMATS = ['json', 'yaml'];

/** A command's flags, with `-o` under `output` or `rendering`. */
export function flagsOf(command: Command): object {
  const { output, ...flags } = command.opts<{ output?: string }>();
  return output === undefined ? flags : { ...flags, [FORMATS.includes(output) ? 'output' : 'rendering']: output };
}

export function durationFlag(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined) throw new InvalidArgumentError(`It is not a duration: ${DURATION_HINT}.`);
  return milliseconds;
}

export function positiveDurationFlag(text: string): number {
  const milliseconds = durationFlag(text);
  if (milliseconds === 0) throw new InvalidArgumentError('It must be longer than zero.');
  return milliseconds;
}

/** As in kubectl, zero is no limit. */
function timeoutFlag(text: string): number {
  return (text === '0' ? 0 : durationFlag(text)) || Infinity;
}

/** As in kubectl, a bare number is seconds. */
function requestTimeoutFlag(text: string): number {
  return durationFlag(/^\d+$/.test(text) ? `${text}s` : text);
}

export function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

/** An unset shell variable must not widen a command, and a repeated flag must not silently replace the first. */
export function oneValue(text: string, previous: unknown): string {
  if (text.trim() === '') throw new InvalidArgumentError('It is empty.');
  if (previous !== undefined && previous !== text) throw new InvalidArgumentError('The flag may be given only once.');
  return text;
}

/** kubectl takes `-n=shop` as well as `-n shop`, and commander leaves the sign in the value. */
export function shortValue(text: string, previous?: unknown): string {
  return oneValue(text.replace(/^=/, ''), previous);
}

export function each(text: string, previous: string[] = []): string[] {
  return [...previous, shortValue(text)];
}

export function reasonFlag(text: string, previous: unknown): string {
  if (isPlaceholder(text)) throw new InvalidArgumentError(`It ${PLACEHOLDER_ADVICE}`);
  return oneValue(text, previous);
}

function choice(text: string, choices: readonly string[]): string {
  if (!choices.includes(text)) throw new InvalidArgumentError(`Allowed choices are ${choices.join(', ')}.`);
  return text;
}

/** `--flag` or `--flag=value`, never `--flag value`: see `Program`. Alone, it means the first choice. */
function optionalValue(flag: string, choices: string[], shown: string, help: string): Option {
  const option = new Option(`${flag} [value]`, help).choices(choices).preset(choices[0]);
  option.flags = `${flag}[=${shown}]`;
  return option;
}

function switchOption(flag: string, help: string): Option {
  const choices = ['true', 'false'];
  return optionalValue(flag, choices, 'false', help).argParser((text) => choice(text, choices) === 'true');
}

export function dryRunOption(help: string): Option {
  const choices = ['client', 'server', 'none'];
  return optionalValue('--dry-run', choices, choices.join('|'), help).argParser((text, previous: unknown) => {
    const mode = choice(text, choices) !== 'none' && text;
    if (previous !== undefined && previous !== mode) throw new InvalidArgumentError('It contradicts an earlier one.');
    return mode;
  });
}

function eachFinalizer(text: string, previous: string[] = []): string[] {
  const whyNot = whyNotReleasable(text);
  if (whyNot !== undefined) throw new InvalidArgumentError(whyNot);
  return [...previous, text];
}

export function addCommonFlags(command: Command): Command {
  return command
    .optionsGroup('Connection:')
    .option('--kubeconfig <file>', 'the kubeconfig to use', oneValue)
    .option('--context <name>', 'the kubeconfig context to use', oneValue)
    .option('--as <user>', 'the user or service account to impersonate', oneValue)
    .option('--as-group <group>', 'a group to impersonate; repeatable', each)
    .option(
      '--request-timeout <duration>',
      'give up on one request to the API server after this long',
      requestTimeoutFlag,
    )
    .option('--config <file>', 'the config file (default: $TEARDOWN_CONFIG)', oneValue);
}

export function addTemporalFlags(command: Command): Command {
  return addCommonFlags(command)
    .addOption(
      new Option('--local', 'use the local Temporal server even if another is configured').conflicts([
        'address',
        'temporalNamespace',
        'profile',
      ]),
    )
    .option('--address <host:port>', 'the Temporal server (default: $TEMPORAL_ADDRESS)', oneValue)
    .option('--temporal-namespace <name>', 'the Temporal namespace (default: $TEMPORAL_NAMESPACE)', oneValue)
    .option('--profile <name>', 'the profile in the Temporal config file', oneValue)
    .option('--cluster-id <uid>', 'the UID of kube-system, for callers who may not read it', oneValue);
}

export function addOutputFlag(command: Command, renderings: readonly Rendering[] = []): Command {
  const choices = [...FORMATS, ...renderings];
  return command.addOption(
    new Option('-o, --output <format>', 'print one document, and send progress to standard error')
      .choices(choices)
      .argParser((text) => choice(shortValue(text), choices)),
  );
}

export function kustomizeOption(): Option {
  const option = new Option('-k, --kustomize <directory>', 'a kustomization, rendered by kubectl or kustomize');
  // Whatever asks whether manifests were given need not know how.
  return option.argParser(shortValue).implies({ filename: [] });
}

export function addTargetFlags(command: Command, renderings?: readonly Rendering[]): Command {
  return addOutputFlag(
    command
      .argument('[target...]', 'KIND/NAME, KIND NAME..., KIND/NAMESPACE/NAME, or KINDS with -l or --all')
      .option('-n, --namespace <name>', "the targets' namespace (default: the context's)", shortValue)
      .addOption(new Option('-A, --all-namespaces', 'look in all namespaces').conflicts('namespace'))
      .option('-l, --selector <selector>', 'a label selector, such as app=shop', shortValue)
      .option('--field-selector <selector>', 'a field selector, such as status.phase=Failed', oneValue)
      .addOption(new Option('--all', 'all objects of the given kinds').conflicts(['selector', 'fieldSelector']))
      .option('-f, --filename <source>', 'a manifest file, a directory, or - for standard input', each)
      .addOption(kustomizeOption())
      .option('-R, --recursive', 'also read the subdirectories of a directory'),
    renderings,
  );
}

export function addPlanFlags(command: Command, renderings?: readonly Rendering[]): Command {
  return addTargetFlags(command, renderings)
    .addOption(
      switchOption('--ignore-not-found', 'with =false, fail if a target is missing or a selector matches nothing'),
    )
    .option('--max-objects <count>', 'refuse a plan with more objects', count)
    .option('--override-keep-markers', 'delete objects that Helm, Argo CD, Flux or kapp were told to keep')
    .option('--include-dependants', 'add the objects outside the plan that it would destroy or break')
    .option('--allow-outside-users', 'delete what objects that stay still need, and record them')
    .option('--allow-unverified', 'go on although some kinds cannot be read, and record them');
}

export function addFollowFlags(command: Command, timeoutHelp: string): Command {
  return addVerboseFlag(command)
    .option('-y, --yes', 'do not ask for confirmation')
    .option('--timeout <duration>', `${timeoutHelp}; 0 is no limit`, timeoutFlag)
    .addOption(
      switchOption('--wait', 'follow the teardown; =false is --no-wait').default(true).implies({ waitGiven: true }),
    )
    .option('--no-wait', 'return without following the teardown');
}

export function addStuckFlags(command: Command): Command {
  return command
    .option('--stuck-after <duration>', 'no progress for this long means blocked (default: 1m)', positiveDurationFlag)
    .option('--release-finalizer <name>', 'once stuck, remove this one finalizer, and end "forced"', eachFinalizer);
}

export function addReleaseAndClusterFlags(command: Command): Command {
  return command
    .option('--helm-release <name>', 'a Helm release, as NAME or NAMESPACE/NAME; repeatable', each)
    .option('--no-hooks', "do not run the releases' pre-delete and post-delete hooks")
    .option('--include-crds', "add the CRDs of the releases' crds/")
    .option('--include-claims', 'add the claims of the StatefulSets in the plan')
    .option('--whole-cluster <name>', 'empty the cluster, whose name in the kubeconfig this must be', oneValue)
    .option('--except <pattern>', 'with --whole-cluster, spare the namespaces that match; repeatable', each);
}
