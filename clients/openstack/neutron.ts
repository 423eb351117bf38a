import { z } from 'zod';
import { RequestError } from '../../model/kubernetes/failures.js';
import {
  flavorSchema,
  profileSchema,
  routerSchema,
  type Flavor,
  type Profile,
} from '../../model/openstack/resources.js';
import { valueAt } from '../../model/yaml/outline.js';
import type { Cloud } from './clouds.js';
import { findNetwork, logIn } from './keystone.js';
import { createTransport, OpenStackError, type Call, type Reply } from './transport.js';

export interface NeutronCollection<Item extends { id: string }> {
  /** Singular, as in "service_profile". */
  name: string;
  item: z.ZodType<Item>;
  /** The one error type that says it does not exist. Any other 404 may mean "not for you to see". */
  missing: string;
  fields?: string[];
}

export const FLAVORS: NeutronCollection<Flavor> = { name: 'flavor', missing: 'FlavorNotFound', item: flavorSchema };

export const PROFILES: NeutronCollection<Profile> = {
  name: 'service_profile',
  missing: 'ServiceProfileNotFound',
  item: profileSchema,
};

export const ROUTERS: NeutronCollection<z.infer<typeof routerSchema>> = {
  name: 'router',
  missing: 'RouterNotFound',
  item: routerSchema,
  fields: ['id', 'name', 'flavor_id'],
};

/** One login to one Neutron. Errors hold no password and no token. */
export interface Neutron {
  realm: string;
  /** Why the stock policies would hide flavors and profiles from this token. Undefined for an administrator. */
  whyNotAdministrator(): Promise<string | undefined>;
  /** All that the token may see, or an error, never a part of it. */
  list<Item extends { id: string }>(collection: NeutronCollection<Item>): Promise<Item[]>;
  /** Undefined only when Neutron says that it does not exist. */
  get<Item extends { id: string }>(collection: NeutronCollection<Item>, id: string): Promise<Item | undefined>;
  /** Returns only when Neutron says that it is gone, now or since earlier. */
  delete(collection: NeutronCollection<{ id: string }>, id: string): Promise<void>;
}

const LIST_RESTARTS = 3;

export const isRefusal = (error: unknown, type: string): error is OpenStackError =>
  error instanceof OpenStackError && error.type === type;

export async function connectNeutron(
  cloud: Cloud,
  signal?: AbortSignal,
  onFailure?: (error: unknown) => void,
): Promise<Neutron> {
  const transport = await createTransport(cloud.tls, cloud.login.secret, signal);
  const send = (call: Call): Promise<Reply> =>
    transport(call).catch((error: unknown) => {
      onFailure?.(error);
      throw error;
    });
  let token = await logIn(send, cloud);
  const { url, realm } = findNetwork(token.catalog, cloud);

  /** An expired token and a revoked one get the same 401, before anything has been done. */
  async function request(method: Call['method'], path: string): Promise<Reply> {
    const call = { service: 'Neutron', method, url: `${url}/${path}` } as const;
    const used = token;
    try {
      return await send({ ...call, token: used.value });
    } catch (error) {
      if (!(error instanceof OpenStackError) || error.reply.status !== 401) throw error;
      if (token === used) token = await logIn(send, cloud);
      return send({ ...call, token: token.value });
    }
  }

  async function requestOne(
    method: Call['method'],
    { name, missing }: NeutronCollection<{ id: string }>,
    id: string,
  ): Promise<Reply | undefined> {
    try {
      return await request(method, `${name}s/${encodeURIComponent(id)}`);
    } catch (error) {
      if (isRefusal(error, missing)) return undefined;
      if (!(error instanceof OpenStackError) || error.reply.status !== 404) throw error;
      throw new OpenStackError(
        `Neutron hides ${name.replace('_', ' ')} ${id} from these credentials: its 404 does not say ${missing}`,
        { status: 403 },
      );
    }
  }

  async function get<Item extends { id: string }>(
    collection: NeutronCollection<Item>,
    id: string,
  ): Promise<Item | undefined> {
    const reply = await requestOne('GET', collection, id);
    return reply && understand(collection.item, valueAt(reply.body, [collection.name]), `a ${collection.name}`);
  }

  /** Undefined if the item that a page was to start after has gone meanwhile. */
  async function listOnce<Item extends { id: string }>(
    collection: NeutronCollection<Item>,
  ): Promise<Item[] | undefined> {
    const plural = `${collection.name}s`;
    const items = new Map<string, Item>();
    const asked = new Set<string>();
    let query: URLSearchParams | undefined = new URLSearchParams(
      collection.fields?.map((name): [string, string] => ['fields', name]),
    );
    while (query) {
      const search = query.toString();
      if (asked.has(search)) throw new RequestError(`Neutron's pages of ${plural} go round in a circle`);
      asked.add(search);
      const marker = query.get('marker');
      const reply = await request('GET', search ? `${plural}?${search}` : plural).catch((error: unknown) => {
        if (marker === null || !isRefusal(error, collection.missing)) throw error;
      });
      if (!reply) return undefined;
      const page = understand(collection.item.array(), valueAt(reply.body, [plural]), `a list of ${plural}`);
      for (const item of page) items.set(item.id, item);
      // After a deleted marker Neutron sends an empty page, just as it does after the last item.
      if (page.length === 0 && marker !== null && !(await get(collection, marker))) return undefined;
      query = nextQuery(valueAt(reply.body, [`${plural}_links`]));
    }
    return [...items.values()];
  }

  async function whyNotAdministrator(): Promise<string | undefined> {
    if (token.scope === 'none') return 'the token has no scope';
    if (!token.roles.includes('admin')) return 'the token lacks the role admin';
    if (token.scope === 'project') return undefined;
    // Whether Neutron enforces scopes is not published. Quotas have the same scope rule, and are refused out loud.
    try {
      await request('GET', 'quotas');
      return undefined;
    } catch (error) {
      if (!(error instanceof OpenStackError)) throw error;
      return `Neutron does not take a ${token.scope}-scoped token for an administrator's`;
    }
  }

  return {
    realm,
    whyNotAdministrator,
    get,
    async list(collection) {
      for (let restarts = 0; restarts <= LIST_RESTARTS; restarts++) {
        const items = await listOnce(collection);
        if (items) return items;
      }
      throw new RequestError(`Neutron's ${collection.name}s kept changing while they were being listed`);
    },
    async delete(collection, id) {
      const reply = await requestOne('DELETE', collection, id);
      if (reply && reply.status !== 204) throw new RequestError(`Neutron answered a delete with ${reply.status}`);
    },
  };
}

function understand<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const result = schema.safeParse(value);
  if (!result.success) throw new RequestError(`Neutron sent something other than ${what}`);
  return result.data;
}

/** Only the link's query is used. Behind a proxy its host is often wrong, and the token must go to no other. */
function nextQuery(links: unknown): URLSearchParams | undefined {
  const next: unknown = Array.isArray(links) ? links.find((link) => valueAt(link, ['rel']) === 'next') : undefined;
  if (next === undefined) return undefined;
  const href = valueAt(next, ['href']);
  if (typeof href !== 'string' || !href.includes('?')) throw new RequestError("Neutron's next page has no address");
  return new URLSearchParams(href.slice(href.indexOf('?')));
}
