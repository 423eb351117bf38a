import type { Settings } from './settings.js';

type Reference = { id: string } | { name: string; domain?: Reference };

export interface Login {
  /** The `auth` of a Keystone v3 token request. */
  auth: { identity: object; scope?: object };
  /** The password or secret in it. */
  secret: string;
}

export function loginOf(settings: Settings): Login {
  if (settings.text('identity_api_version')?.startsWith('2')) settings.refuse('only Keystone v3 is supported');
  const hasCredential = settings.text('application_credential_secret') !== undefined;
  const type = settings.text('auth_type') ?? (hasCredential ? 'v3applicationcredential' : 'password');
  if (type === 'v3applicationcredential') return withApplicationCredential(settings);
  if (type === 'password' || type === 'v3password') return withPassword(settings);
  return settings.refuse('auth_type must be password, v3password or v3applicationcredential');
}

function withPassword(settings: Settings): Login {
  const secret = settings.text('password') ?? settings.refuse('auth.password is missing');
  const identity = { methods: ['password'], password: { user: { ...userOf(settings), password: secret } } };
  return { auth: { identity, scope: scopeOf(settings) }, secret };
}

/** The credential brings its scope along, and Keystone refuses a request that names one too. */
function withApplicationCredential(settings: Settings): Login {
  const secret =
    settings.text('application_credential_secret') ?? settings.refuse('auth.application_credential_secret is missing');
  const credential =
    reference(settings, 'application_credential') ?? settings.refuse('auth.application_credential_id is missing');
  const whose = 'name' in credential && { user: userOf(settings) };
  const identity = { methods: ['application_credential'], application_credential: { ...credential, ...whose, secret } };
  return { auth: { identity }, secret };
}

function reference(settings: Settings, ...prefixes: string[]): Reference | undefined {
  const id = settings.text(...prefixes.map((prefix) => `${prefix}_id`));
  if (id !== undefined) return { id };
  const name = settings.text(...prefixes.map((prefix) => `${prefix}_name`));
  return name === undefined ? undefined : { name };
}

/** A name means something only within a domain. To guess one could mean acting as someone else. */
function domainOf(settings: Settings, owner: 'user' | 'project'): Reference {
  const fallback = settings.text('default_domain', 'default_domain_id');
  return (
    reference(settings, `${owner}_domain`) ??
    reference(settings, 'domain') ??
    (fallback === undefined ? undefined : { id: fallback }) ??
    settings.refuse(`auth.${owner}_domain_name or auth.${owner}_domain_id is missing`)
  );
}

function userOf(settings: Settings): Reference {
  const id = settings.text('user_id');
  if (id !== undefined) return { id };
  const name = settings.text('username', 'user_name') ?? settings.refuse('auth.username is missing');
  return { name, domain: domainOf(settings, 'user') };
}

/** With no scope, Keystone takes the user's default project if there is one. */
function scopeOf(settings: Settings): object | undefined {
  const project = reference(settings, 'project', 'tenant');
  const system = settings.text('system_scope');
  if (system !== undefined) {
    if (project) settings.refuse('auth names both system_scope and a project. A token has only one scope');
    return system === 'all' ? { system: { all: true } } : settings.refuse('auth.system_scope must be "all"');
  }
  if (project) return { project: 'id' in project ? project : { ...project, domain: domainOf(settings, 'project') } };
  const domain = reference(settings, 'domain');
  return domain && { domain };
}
