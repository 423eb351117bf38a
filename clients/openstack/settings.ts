import { UsageError } from '../../model/errors.js';
import { isMapping, type Mapping } from '../../model/yaml/outline.js';

/** Typed reads of one cloud's settings. */
export interface Settings {
  /** The first of these that is set, under `auth` or beside it. */
  text(...names: string[]): string | undefined;
  flag(name: string): boolean | undefined;
  /** Without a slash at its end. */
  url(name: string): string | undefined;
  refuse(why: string): never;
}

export function createSettings(entry: Mapping, where: string): Settings {
  // The OpenStack SDK takes project-name for project_name.
  const values = new Map(
    [...Object.entries(entry), ...Object.entries(isMapping(entry.auth) ? entry.auth : {})]
      .filter(([, value]) => value !== null && value !== '')
      .map(([name, value]) => [name.replaceAll('-', '_'), value]),
  );

  function refuse(why: string): never {
    throw new UsageError(`${where}: ${why}`);
  }

  function text(...names: string[]): string | undefined {
    const name = names.find((candidate) => values.has(candidate));
    if (name === undefined) return undefined;
    const value = values.get(name);
    return typeof value === 'string' ? value : refuse(`${name} must be text`);
  }

  return {
    text,
    refuse,
    flag(name) {
      const value = text(name);
      if (value === undefined) return undefined;
      if (/^(true|yes|on)$/i.test(value)) return true;
      return /^(false|no|off)$/i.test(value) ? false : refuse(`${name} must be true or false`);
    },
    url(name) {
      const value = text(name);
      if (value === undefined) return undefined;
      return baseUrl(value) ?? refuse(`${name} must be an http or https URL, with no password or query in it`);
    },
  };
}

/** Undefined unless paths can be added to it, and it is safe to show. */
export function baseUrl(text: string): string | undefined {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) return undefined;
  return `${url.origin}${url.pathname}`.replace(/\/+$/, '');
}
