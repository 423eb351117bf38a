import { z } from 'zod';
import { UsageError } from '../../model/errors.js';
import { RequestError } from '../../model/kubernetes/failures.js';
import { listSome } from '../../model/text/text.js';
import type { Cloud } from './clouds.js';
import { baseUrl } from './settings.js';
import type { Send } from './transport.js';

const endpoint = z.object({
  interface: z.string(),
  url: z.string(),
  region_id: z.string().nullish(),
  region: z.string().nullish(),
});

const issued = z.object({
  token: z.object({
    project: z.unknown().optional(),
    system: z.unknown().optional(),
    domain: z.unknown().optional(),
    roles: z.array(z.object({ name: z.string() })).default([]),
    catalog: z.array(z.object({ id: z.string(), type: z.string(), endpoints: z.array(endpoint) })).default([]),
  }),
});

export type ServiceCatalog = z.infer<typeof issued>['token']['catalog'];

export interface Token {
  value: string;
  scope: 'project' | 'system' | 'domain' | 'none';
  roles: string[];
  catalog: ServiceCatalog;
}

export async function logIn(send: Send, { authUrl, login }: Cloud): Promise<Token> {
  const url = `${authUrl.replace(/\/v3$/, '')}/v3/auth/tokens`;
  const { headers, body } = await send({ service: 'Keystone', method: 'POST', url, body: { auth: login.auth } });
  const value = headers['x-subject-token'];
  const token = issued.safeParse(body).data?.token;
  if (typeof value !== 'string' || !token) throw new RequestError(`${authUrl} sent something other than a token`);
  return {
    value,
    scope: (['project', 'system', 'domain'] as const).find((scope) => token[scope]) ?? 'none',
    roles: token.roles.map(({ name }) => name.toLowerCase()),
    catalog: token.catalog,
  };
}

export interface NetworkEndpoint {
  /** Ends with the API's version. */
  url: string;
  /** The same for every interface of one region's Neutron. */
  realm: string;
}

type Choice = Pick<Cloud, 'region' | 'interface' | 'networkEndpoint'>;

export function findNetwork(
  catalog: ServiceCatalog,
  { region, interface: face, networkEndpoint }: Choice,
): NetworkEndpoint {
  const versioned = (url: string): string => `${url.replace(/\/v2\.0$/, '')}/v2.0`;
  const offers = catalog
    .filter(({ type }) => type === 'network')
    .flatMap(({ id, endpoints }) =>
      endpoints.flatMap((offer) => {
        const [url, place] = [baseUrl(offer.url), offer.region_id ?? offer.region ?? 'no region'];
        // Most clouds call their region RegionOne. The service's ID tells them apart.
        return url
          ? [{ url: versioned(url), realm: `${place} (${id.slice(0, 8)})`, place, face: offer.interface }]
          : [];
      }),
    );
  if (networkEndpoint !== undefined) {
    const url = versioned(networkEndpoint);
    return { url, realm: offers.find((offer) => offer.url === url)?.realm ?? url };
  }
  const matches = offers.filter((offer) => offer.face === face && (region === undefined || offer.place === region));
  const [first] = matches;
  if (!first) {
    const wanted = `${face} network endpoint${region === undefined ? '' : ` in region ${region}`}`;
    const known = listSome([...new Set(offers.map((offer) => `${offer.face} in ${offer.place}`))], 6);
    const hint = known ? `It has ${known}` : 'A token with no scope gets no catalog';
    throw new UsageError(`Keystone's catalog has no ${wanted}. ${hint}`);
  }
  // To take the first would be to guess which cloud to delete from.
  const regions = [...new Set(matches.map(({ place }) => place))];
  if (regions.length > 1) {
    throw new UsageError(`Neutron runs in regions ${listSome(regions.sort(), 6)}. Set region_name in clouds.yaml`);
  }
  return { url: first.url, realm: first.realm };
}
