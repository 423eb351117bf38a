import { ADMIN, call, logIn, send } from './api.js';

export const FLAVOR_MARK = '[understack-router-flavor-operator]';
export const PROFILE_MARK = { _understack_router_flavor_operator: 'managed' };
export const DRIVER = 'neutron.services.l3_router.service_providers.single_node.SingleNodeDriver';

/** One Neutron, as the administrator of a project, who sees every flavor and profile under either policy. */
export async function connectNetwork(keystone, url) {
  const { token } = await logIn(keystone, { ...ADMIN, project: 'admin' });
  const request = async (method, path, body) => (await call(token, method, `${url}/v2.0${path}`, body)).body;
  const create = async (kind, fields) => (await request('POST', `/${kind}s`, { [kind]: fields }))[kind];

  async function list(collection) {
    const items = [];
    for (let query = ''; ; query = `?marker=${items.at(-1).id}`) {
      const page = (await request('GET', `/${collection}${query}`))[collection];
      if (page.length === 0) return items;
      items.push(...page);
    }
  }

  const addProfile = ({ marked = true, meta, ...fields } = {}) =>
    create('service_profile', {
      driver: DRIVER,
      metainfo: JSON.stringify({ ...meta, ...(marked && PROFILE_MARK) }),
      ...fields,
    });

  const bind = (flavor, { id }) =>
    request('POST', `/flavors/${flavor.id}/service_profiles`, { service_profile: { id } });

  /** As the operator makes one: marked, and bound to a marked profile. `profile: false` leaves that out. */
  async function addFlavor(name, { marked = true, profile } = {}) {
    const description = marked ? `For tenants ${FLAVOR_MARK}` : 'Made by hand';
    const flavor = await create('flavor', { name, description, service_type: 'L3_ROUTER_NAT' });
    const bound = profile ?? (await addProfile({ marked, meta: { resource_class: name } }));
    if (bound) await bind(flavor, bound);
    return { ...flavor, profile: bound };
  }

  return {
    url,
    request,
    list,
    addProfile,
    addFlavor,
    bind,
    addRouter: (flavor, fields) => create('router', { name: 'edge', flavor_id: flavor.id, ...fields }),
    flavorNames: async () => (await list('flavors')).map(({ name }) => name).sort(),
    profileIds: async () => (await list('service_profiles')).map(({ id }) => id).sort(),
    /** One request with a user's own token. */
    as: async (user, method, path) => send((await logIn(keystone, user)).token, method, `${url}/v2.0${path}`),
    async empty() {
      for (const collection of ['routers', 'flavors', 'service_profiles']) {
        for (const { id } of await list(collection)) await request('DELETE', `/${collection}/${id}`);
      }
    },
  };
}
