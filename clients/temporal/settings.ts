import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { TLSConfig } from '@temporalio/client';
import { loadClientConfigProfile, toClientOptions, type ClientConfigProfile } from '@temporalio/envconfig';
import { codeOf, messageOf, unreadable, UsageError } from '../../model/errors.js';
import { decodeText } from '../../model/text/decode.js';
import { didYouMean } from '../../model/text/suggest.js';
import { checkPem, headerValue } from './credentials.js';

const DEFAULT_ADDRESS = 'localhost:7233';
const ADDRESS = /^(?:[\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i;

/** Older names that the temporal CLI still reads, and the SDK does not. */
const OLDER_VARIABLES = {
  TEMPORAL_TLS_CERT: 'TEMPORAL_TLS_CLIENT_CERT_PATH',
  TEMPORAL_TLS_CERT_DATA: 'TEMPORAL_TLS_CLIENT_CERT_DATA',
  TEMPORAL_TLS_KEY: 'TEMPORAL_TLS_CLIENT_KEY_PATH',
  TEMPORAL_TLS_KEY_DATA: 'TEMPORAL_TLS_CLIENT_KEY_DATA',
  TEMPORAL_TLS_CA: 'TEMPORAL_TLS_SERVER_CA_CERT_PATH',
  TEMPORAL_TLS_CA_DATA: 'TEMPORAL_TLS_SERVER_CA_CERT_DATA',
};

/** The options that `Connection.connect` and `NativeConnection.connect` both take. */
export interface ConnectionOptions {
  address: string;
  tls?: TLSConfig | boolean | null;
  apiKey?: string;
  metadata?: Record<string, string>;
}

export interface TemporalSettings {
  connection: ConnectionOptions;
  address: string;
  namespace: string;
}

/** Flags, then variables, then the profile. Undefined when none of them says anything. */
export function findTemporal(flags: {
  address?: string;
  namespace?: string;
  profile?: string;
}): TemporalSettings | undefined {
  const variables = temporalVariables();
  const profileName = flags.profile ?? variables.TEMPORAL_PROFILE;
  const profile = loadProfile(profileName, variables);
  const given = [flags.address, flags.namespace, profileName, ...(Object.values(profile) as unknown[])];
  if (given.every((value) => value === undefined)) return undefined;

  const address = checkAddress(flags.address ?? (profile.address || DEFAULT_ADDRESS));
  const namespace = flags.namespace ?? (profile.namespace || 'default');
  if (namespace === '') throw new UsageError('The Temporal namespace is empty.');
  const tls = tlsOf(profile);
  if (tls && tls !== true) checkPem(tls);
  return { connection: { address, tls, ...headersOf(profile) }, address, namespace };
}

function headersOf({ apiKey, grpcMeta }: ClientConfigProfile): Pick<ConnectionOptions, 'apiKey' | 'metadata'> {
  const headers = Object.entries(grpcMeta ?? {}).map(
    ([name, value]) => [name, headerValue(`The Temporal header ${name}`, value)] as const,
  );
  return {
    apiKey: apiKey && headerValue('The Temporal API key', apiKey),
    metadata: grpcMeta && Object.fromEntries(headers),
  };
}

/** CI systems and Compose files pass an unset variable as an empty one. */
function temporalVariables(): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const [name, value] of Object.entries(process.env)) {
    if (name.startsWith('TEMPORAL_') && value) variables[name] = value;
  }
  for (const [older, current] of Object.entries(OLDER_VARIABLES)) {
    if (variables[older] !== undefined) variables[current] ??= variables[older];
  }
  // The SDK reads "True" as false, and would turn TLS off.
  if (/^t(?:rue)?$/i.test(variables.TEMPORAL_TLS ?? '')) variables.TEMPORAL_TLS = 'true';
  return variables;
}

function loadProfile(name: string | undefined, variables: Record<string, string>): ClientConfigProfile {
  const file = variables.TEMPORAL_CONFIG_FILE ?? defaultConfigFile();
  const toml = readToml(file, variables.TEMPORAL_CONFIG_FILE !== undefined);
  // The SDK fails on a file without any profile.
  const data = /^[^#\n]*\bprofile\b/m.test(toml) ? toml : `${toml}\n[profile]`;
  let profile: ClientConfigProfile;
  try {
    profile = loadClientConfigProfile({ profile: name, configSource: { data }, overrideEnvVars: variables });
  } catch (error) {
    throw profileError(error, file, toml, name);
  }
  for (const [key, value] of Object.entries({
    address: profile.address,
    namespace: profile.namespace,
    api_key: profile.apiKey,
  })) {
    if (value !== undefined && typeof value !== 'string')
      throw new UsageError(`${file}: ${key} must be text in quotes.`);
  }
  return profile;
}

function defaultConfigFile(): string {
  const { APPDATA, XDG_CONFIG_HOME, HOME } = process.env;
  const home = HOME || homedir();
  let base = XDG_CONFIG_HOME || join(home, '.config');
  if (process.platform === 'darwin') base = join(home, 'Library', 'Application Support');
  if (process.platform === 'win32') base = APPDATA || join(home, 'AppData', 'Roaming');
  return join(base, 'temporalio', 'temporal.toml');
}

function readToml(file: string, required: boolean): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    if (!required && ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '')) return '';
    throw unreadable(`the Temporal config ${file}`, error);
  }
  return decodeText(bytes, file);
}

/** The TOML parser's messages quote the lines around a mistake, where an API key may stand. */
function profileError(error: unknown, file: string, toml: string, name = ''): UsageError {
  const message = messageOf(error);
  if (/^Profile '.*' not found/.test(message)) {
    const names = [...toml.matchAll(/^\s*\[profile\.["']?([\w-]+)/gm)].map(([, found = '']) => found);
    return new UsageError(`There is no Temporal profile "${name}" in ${file}.${didYouMean(name, names)}`);
  }
  if (/^Cannot specify both \w+ and \w+$/.test(message)) return new UsageError(`Temporal TLS settings: ${message}.`);
  const { line } = error as { line?: number };
  return new UsageError(
    line === undefined ? `${file}: not a valid Temporal config.` : `${file}:${line}: not valid TOML.`,
  );
}

function checkAddress(address: string): string {
  const match = ADDRESS.exec(address);
  if (match !== null && Number(match[1] ?? 0) <= 65535) return address;
  throw new UsageError(
    'The Temporal address must be HOST:PORT, such as temporal.example.com:7233, with no scheme or path.',
  );
}

function tlsOf(profile: ClientConfigProfile): ConnectionOptions['tls'] {
  const { disabled, clientCert, clientKey } = profile.tls ?? {};
  if (!disabled && (clientCert === undefined) !== (clientKey === undefined)) {
    throw new UsageError('Temporal TLS settings: a client certificate and its key must be given together.');
  }
  try {
    return toClientOptions(profile).connectionOptions.tls;
  } catch (error) {
    const { path = '' } = error as { path?: string };
    // A key given where its path belongs must not be printed.
    throw unreadable(
      `the Temporal TLS file ${path.includes('-----') ? '(PEM text was given for a path)' : path}`,
      error,
    );
  }
}
