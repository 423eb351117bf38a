import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { UsageError } from '../../model/errors.js';
import { didYouMean } from '../../model/text/suggest.js';
import {
  mergeKubeconfigs,
  readNamedFile,
  type Kubeconfig,
  type KubeconfigCluster,
  type KubeconfigUser,
} from './kubeconfig-files.js';

const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface KubeOptions {
  kubeconfig?: string;
  context?: string;
  as?: string;
  asGroup?: string[];
  /** In milliseconds, for each request but a watch. Zero sets none. */
  requestTimeout?: number;
  /** Where a pod's token, CA and namespace are mounted. */
  serviceAccountDirectory?: string;
}

export interface Context {
  name: string;
  namespace: string;
  server: string;
  cluster: KubeconfigCluster;
  clusterName?: string;
  user: KubeconfigUser;
  inCluster?: true;
}

export function findContext(options: KubeOptions): Context {
  const context = chooseContext(options);
  return { ...context, user: impersonate(context.user, options) };
}

/** --as replaces all of the kubeconfig's impersonation, whose groups would lend that user their rights. */
function impersonate(user: KubeconfigUser, { as, asGroup }: KubeOptions): KubeconfigUser {
  if (as === undefined && asGroup === undefined) return user;
  if (![as, ...(asGroup ?? [])].every((name) => name === undefined || /^[ -~]+$/.test(name)))
    throw new UsageError('--as and --as-group take only names in printable ASCII.');
  if (as !== undefined) return { ...user, as, 'as-groups': asGroup, 'as-uid': undefined, 'as-user-extra': undefined };
  if (user.as === undefined) throw new UsageError('--as-group needs --as, the user to act as.');
  return { ...user, 'as-groups': asGroup };
}

/** Chooses as kubectl does, except that nothing configured is an error instead of localhost:8080. */
function chooseContext(options: KubeOptions): Context {
  // An unset shell variable must not turn a named cluster into the current one.
  if (options.kubeconfig === '') throw new UsageError('--kubeconfig is empty. Give a file, or leave the flag out.');
  if (options.context === '') throw new UsageError('--context is empty. Give a name, or leave the flag out.');
  if (options.kubeconfig !== undefined) return select([options.kubeconfig], options.context);

  const candidates = usualFiles();
  const files = candidates.filter((file) => existsSync(file));
  if (files.length > 0) return select(files, options.context);

  const pod = options.context === undefined ? inCluster(options.serviceAccountDirectory) : undefined;
  if (pod !== undefined) return pod;
  throw new UsageError(
    `No kubeconfig found at ${candidates.join(', ')}. Pass --kubeconfig FILE, or set KUBECONFIG to a file that exists.`,
  );
}

function usualFiles(): string[] {
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  return listed.length > 0 ? listed : [join(process.env.HOME || homedir(), '.kube', 'config')];
}

export function contextNames({ kubeconfig }: KubeOptions): string[] {
  const files = kubeconfig === undefined ? usualFiles() : [kubeconfig];
  return [...mergeKubeconfigs(files.filter((file) => existsSync(file))).contexts.keys()];
}

function select(files: string[], requested: string | undefined): Context {
  const config = mergeKubeconfigs(files);
  const where = `the kubeconfig ${files.join(', ')}`;
  const name = requested ?? config.currentContext;
  if (name === undefined) throw new UsageError(`No current context is set in ${where}.${listContexts(config)}`);
  const context = config.contexts.get(name);
  if (context === undefined) {
    const hint = didYouMean(name, config.contexts.keys()) || listContexts(config);
    throw new UsageError(`There is no context "${name}" in ${where}.${hint}`);
  }
  const lookUp = <Found>(kind: string, entries: Map<string, Found>, key = ''): Found => {
    const found = entries.get(key);
    if (found !== undefined) return found;
    throw new UsageError(
      `${context.origin} names ${kind} "${key}", which is not defined.${didYouMean(key, entries.keys())}`,
    );
  };
  const cluster = lookUp('cluster', config.clusters, context.cluster);
  const anonymous = { origin: context.origin, directory: context.directory };
  const user = context.user === undefined ? anonymous : lookUp('user', config.users, context.user);
  return {
    name,
    namespace: context.namespace ?? 'default',
    server: serverOf(cluster),
    cluster,
    clusterName: context.cluster,
    user,
  };
}

function listContexts({ contexts }: Kubeconfig): string {
  if (contexts.size === 0) return ' It defines no contexts.';
  const names = [...contexts.keys()];
  return ` Pass --context with one of: ${names.slice(0, 10).join(', ')}${names.length > 10 ? ', …' : '.'}`;
}

function serverOf({ server, origin }: KubeconfigCluster): string {
  if (server === undefined) throw new UsageError(`${origin} has no server.`);
  const url = URL.parse(server.includes('://') ? server : `https://${server}`);
  if (url === null || !/^https?:$/.test(url.protocol)) {
    throw new UsageError(`${origin} has a server that is not an http or https URL.`);
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

function inCluster(directory = SERVICE_ACCOUNT_DIRECTORY): Context | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = process.env;
  if (!host || !port || !existsSync(join(directory, 'token'))) return undefined;
  const entry = { origin: "the pod's service account", directory };
  const cluster = {
    ...entry,
    server: `${isIPv6(host) ? `[${host}]` : host}:${port}`,
    'certificate-authority': 'ca.crt',
  };
  const mounted = existsSync(join(directory, 'namespace')) ? readNamedFile(entry, 'namespace', 'namespace') : '';
  const namespace = POD_NAMESPACE || mounted.toString().trim() || 'default';
  return {
    name: 'in-cluster',
    namespace,
    server: serverOf(cluster),
    cluster,
    user: { ...entry, tokenFile: 'token' },
    inCluster: true,
  };
}
