import { posix } from 'node:path';
import { UsageError } from '../../model/errors.js';
import { decodeText } from '../../model/text/decode.js';
import { isMapping, type Mapping } from '../../model/yaml/outline.js';
import { MAX_SETTINGS, parseYaml } from '../../model/yaml/parse.js';
import { TEXT_VALUES } from '../../model/yaml/schemas.js';
import { loginOf, type Login } from './login.js';
import { createSettings, type Settings } from './settings.js';

/** The keys of a Secret, with their contents. */
export type Files = ReadonlyMap<string, Uint8Array>;

/** One entry of a clouds.yaml. It holds secrets, so it never leaves the activity that read it. */
export interface Cloud {
  authUrl: string;
  login: Login;
  region?: string;
  interface: string;
  /** Neutron's address, in place of the catalog's. */
  networkEndpoint?: string;
  tls: Tls;
}

export interface Tls {
  verify: boolean;
  ca?: { pem: string } | { path: string };
  cert?: string;
  key?: string;
}

/** Errors name `origin` and the setting at fault, and never quote a value. */
export function readCloud(files: Files, name: string, origin: string): Cloud {
  if (!files.has('clouds.yaml')) throw new UsageError(`${origin} has no key clouds.yaml`);
  const [entry, secure] = ['clouds.yaml', 'secure.yaml'].map((file) => entryIn(files, file, name, origin));
  if (!entry) throw new UsageError(`${origin}: clouds.yaml has no cloud "${name}"`);
  const where = `${origin}, cloud "${name}"`;
  const written = merge(entry, secure);
  const region = chooseRegion(written, where);
  const settings = createSettings(merge(written, region.values), where);
  const authUrl = settings.url('auth_url') ?? settings.refuse('auth.auth_url is missing');
  return {
    authUrl,
    login: loginOf(settings),
    region: settings.text('network_region_name') ?? region.name,
    interface: (settings.text('network_interface', 'interface', 'endpoint_type') ?? 'public').replace(/URL$/, ''),
    networkEndpoint: settings.url('network_endpoint_override'),
    tls: tlsOf(settings, files),
  };
}

function entryIn(files: Files, file: string, name: string, origin: string): Mapping | undefined {
  const bytes = files.get(file);
  if (!bytes) return undefined;
  const label = `${origin}: ${file}`;
  // A password such as 007 or "no" must stay as it was written.
  const content = parseYaml(decodeText(bytes, label), { file: label, schema: TEXT_VALUES, maxValues: MAX_SETTINGS })[0]
    ?.value;
  const clouds = isMapping(content) ? content.clouds : undefined;
  const entry = isMapping(clouds) && Object.hasOwn(clouds, name) ? clouds[name] : undefined;
  return isMapping(entry) ? entry : undefined;
}

function merge(base: Mapping, over: unknown): Mapping {
  if (!isMapping(over)) return base;
  const auth = { ...(isMapping(base.auth) && base.auth), ...(isMapping(over.auth) && over.auth) };
  return { ...base, ...over, auth };
}

/** As in the OpenStack SDK: `region_name`, else the first of `regions`, whose entries may carry settings. */
function chooseRegion(entry: Mapping, where: string): { name?: string; values?: unknown } {
  const listed = (Array.isArray(entry.regions) ? entry.regions : []).map((region: unknown) =>
    isMapping(region) ? region : { name: region },
  );
  const name = createSettings(entry, where).text('region_name') ?? createSettings(listed[0] ?? {}, where).text('name');
  return { name, values: listed.find((region) => region.name === name)?.values };
}

function tlsOf(settings: Settings, files: Files): Tls {
  function inSecret(value: string): string | undefined {
    if (value.includes('-----BEGIN ')) return value;
    const bytes = files.get(posix.basename(value));
    return bytes && Buffer.from(bytes).toString();
  }
  // Whoever writes the Secret must not be able to log in with a key that belongs to the worker.
  function identity(setting: string): string | undefined {
    const value = settings.text(setting);
    if (value === undefined) return undefined;
    return inSecret(value) ?? settings.refuse(`the file that ${setting} names must be a key of the same Secret`);
  }
  const bundle = settings.text('cacert');
  const pem = bundle === undefined ? undefined : inSecret(bundle);
  const cert = identity('cert');
  return {
    verify: settings.flag('verify') !== false && settings.flag('insecure') !== true,
    ...(bundle !== undefined && { ca: pem === undefined ? { path: bundle } : { pem } }),
    cert,
    key: identity('key') ?? cert,
  };
}
