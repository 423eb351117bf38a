import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { isatty } from 'node:tty';
import { z } from 'zod';
import { fileErrorCause, UsageError } from '../../model/errors.js';
import { formatDuration, MINUTE, SECOND } from '../../model/text/duration.js';
import type { Context } from './context.js';
import type { ExecPlugin } from './kubeconfig-files.js';

const UNATTENDED_TIMEOUT = 30 * SECOND;
/** At a terminal, the plugin may be waiting for a person to sign in. */
const ATTENDED_TIMEOUT = 5 * MINUTE;
const MAX_OUTPUT_BYTES = 1024 * 1024;

const execCredential = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine((status) => Boolean(status.token || (status.clientCertificateData && status.clientKeyData))),
});

export interface PluginRun {
  ca: Buffer | undefined;
  signal: AbortSignal;
  timeout?: number;
}

/** The client library's runner cannot be timed out or stopped, and puts what the plugin printed into its errors. */
export async function runExecPlugin(
  context: Context,
  plugin: ExecPlugin,
  run: PluginRun,
): Promise<z.infer<typeof execCredential>['status']> {
  const fail = (cause: string): UsageError =>
    new UsageError(`${context.user.origin}: the credential plugin ${plugin.command} ${cause}`);
  const output = await outputOf(context, plugin, run, fail);
  try {
    return execCredential.parse(JSON.parse(output)).status;
  } catch {
    throw fail('did not print an ExecCredential with a token or a client certificate.');
  }
}

function outputOf(
  context: Context,
  plugin: ExecPlugin,
  run: PluginRun,
  fail: (cause: string) => Error,
): Promise<string> {
  const attended = isatty(2);
  const interactive = attended && plugin.interactiveMode !== 'Never' && isatty(0);
  if (plugin.interactiveMode === 'Always' && !interactive) throw fail('needs a terminal, and there is none.');
  const timeout = run.timeout ?? (attended ? ATTENDED_TIMEOUT : UNATTENDED_TIMEOUT);
  const command = /[/\\]/.test(plugin.command) ? resolve(context.user.directory, plugin.command) : plugin.command;
  const child = spawn(command, plugin.args ?? [], {
    env: {
      ...process.env,
      ...Object.fromEntries(plugin.env?.map(({ name, value }) => [name, value ?? '']) ?? []),
      KUBERNETES_EXEC_INFO: execInfo(context, plugin, run.ca, interactive),
    },
    // Sign-in prompts reach a person, but nothing that the plugin prints reaches a log.
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', attended ? 'inherit' : 'ignore'],
    signal: run.signal,
    killSignal: 'SIGKILL',
  });

  return new Promise((succeed, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const stop = (cause: string): void => {
      clearTimeout(timer);
      child.kill('SIGKILL');
      child.stdout.destroy();
      reject(fail(cause));
    };
    const timer = setTimeout(() => {
      stop(`did not finish within ${formatDuration(timeout)}.`);
    }, timeout);
    child.stdout.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) stop('printed too much to be a credential.');
    });
    child.on('error', (error) => {
      stop(`could not be run: ${fileErrorCause(error)}. ${plugin.installHint ?? ''}`.trim());
    });
    child.on('close', (code, signal) => {
      clearTimeout(timer);
      if (code === 0) succeed(Buffer.concat(chunks).toString());
      else
        reject(
          fail(
            `failed (${signal ?? `exit code ${String(code)}`}). Run it yourself to see why: you may need to sign in.`,
          ),
        );
    });
  });
}

function execInfo(
  { server, cluster }: Context,
  plugin: ExecPlugin,
  ca: Buffer | undefined,
  interactive: boolean,
): string {
  const clusterInfo = {
    server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca?.toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
  return JSON.stringify({
    apiVersion: plugin.apiVersion ?? 'client.authentication.k8s.io/v1beta1',
    kind: 'ExecCredential',
    spec: { interactive, cluster: plugin.provideClusterInfo ? clusterInfo : undefined },
  });
}
