import { InvalidArgumentError, Option, type Command } from 'commander';
import { whyNotReleasable } from '../../model/kubernetes/finalizers.js';
import { DURATION_HINT, parseDuration } from '../../model/text/duration.js';
import type { ClusterFlags } from '../requests/cluster.js';
import type { Format } from './output.js';

export interface CommonFlags extends ClusterFlags {
  output?: Format;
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
  timeout?: number;
}

const FORMATS = ['json', 'yaml'];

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

export function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

/** An unset shell variable must not widen a command, and a repeated flag must not silently replace the first. */
export function oneValue(text: string, previous: unknown): string {
  if (text.trim() === '') throw new InvalidArgumentError('It is empty.');
  if (previous !== undefined) throw new InvalidArgumentError('The flag may be given only once.');
  return text;
}

/** kubectl takes `-n=shop` as well as `-n shop`, and commander leaves the sign in the value. */
export function shortValue(text: string, previous?: unknown): string {
  return oneValue(text.replace(/^=/, ''), previous);
}

export function each(text: string, previous: string[] = []): string[] {
  return [...previous, shortValue(text)];
}

function format(text: string): string {
  const name = shortValue(text);
  if (!FORMATS.includes(name)) throw new InvalidArgumentError(`Allowed choices are ${FORMATS.join(', ')}.`);
  return name;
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

export function addOutputFlag(command: Command): Command {
  return command.addOption(
    new Option('-o, --output <format>', 'print one document, and send progress to standard error')
      .choices(FORMATS)
      .argParser(format),
  );
}

export function addTargetFlags(command: Command): Command {
  return addOutputFlag(
    command
      .argument('[target...]', 'KIND/NAME, KIND NAME..., KIND/NAMESPACE/NAME, or KINDS with -l or --all')
      .option('-n, --namespace <name>', "the targets' namespace (default: the context's)", shortValue)
      .addOption(new Option('-A, --all-namespaces', 'look in all namespaces').conflicts('namespace'))
      .option('-l, --selector <selector>', 'a label selector, such as app=shop', shortValue)
      .addOption(new Option('--all', 'all objects of the given kinds').conflicts('selector'))
      .option('-f, --filename <source>', 'a manifest file, a directory, or - for standard input', each)
      .option('-R, --recursive', 'also read the subdirectories of a directory'),
  );
}

export function addPlanFlags(command: Command): Command {
  return addTargetFlags(command)
    .option('--max-objects <count>', 'refuse a plan with more objects', count)
    .option('--override-keep-markers', 'delete objects that Helm, Argo CD, Flux or kapp were told to keep')
    .option('--include-dependants', 'add the CRD instances, webhooks and APIServices that the plan would break')
    .option('--allow-unverified', 'go on although some kinds cannot be read, and record them');
}

export function addFollowFlags(command: Command, timeoutHelp: string): Command {
  return command
    .option('-y, --yes', 'do not ask for confirmation')
    .option('--timeout <duration>', timeoutHelp, durationFlag)
    .option('--no-wait', 'return without following the teardown');
}

export function addStuckFlags(command: Command): Command {
  return command
    .option('--stuck-after <duration>', 'no progress for this long means blocked (default: 1m)', positiveDurationFlag)
    .option('--release-finalizer <name>', 'once stuck, remove this one finalizer, and end "forced"', eachFinalizer);
}
