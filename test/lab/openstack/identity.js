import { uniqueName } from '../fixtures.js';
import { ADMIN, call, logIn } from './api.js';

/** Every password and secret of the lab starts like this, so that one search finds any of them. */
export const SECRET_MARK = 'hunter2';

/** Keystone, as its administrator. */
export async function connectIdentity(keystone) {
  const { token } = await logIn(keystone, ADMIN);
  const request = async (method, path, body) => (await call(token, method, `${keystone}${path}`, body)).body;
  const create = async (kind, fields) => (await request('POST', `/${kind}s`, { [kind]: fields }))[kind];

  /** A user with one role, on a new project or on the system. `auth` is what a clouds.yaml says to log in as them. */
  async function addUser({ role, scope }) {
    const [name, password] = [uniqueName('user'), uniqueName(SECRET_MARK)];
    const { id } = await create('user', { name, password, domain_id: 'default' });
    const project = scope === 'project' ? await create('project', { name, domain_id: 'default' }) : undefined;
    const { roles } = await request('GET', `/roles?name=${role}`);
    await request('PUT', `${project ? `/projects/${project.id}` : '/system'}/users/${id}/roles/${roles[0].id}`);
    const auth = {
      auth_url: keystone,
      username: name,
      password,
      user_domain_name: 'Default',
      ...(project ? { project_name: project.name, project_domain_name: 'Default' } : { system_scope: 'all' }),
    };
    return { id, name, password, project: project?.name, projectId: project?.id, auth };
  }

  /** It has the project and the roles of its user. */
  async function addApplicationCredential(user) {
    const fields = { name: uniqueName('credential'), secret: uniqueName(SECRET_MARK) };
    const url = `${keystone}/users/${user.id}/application_credentials`;
    const { body } = await call((await logIn(keystone, user)).token, 'POST', url, { application_credential: fields });
    return { ...fields, id: body.application_credential.id };
  }

  /** Lists a Neutron in the catalog. `endpoints` maps interfaces to URLs. */
  async function addRegion(name, endpoints) {
    await create('region', { id: name });
    const { services } = await request('GET', '/services?type=network');
    const service = services[0] ?? (await create('service', { type: 'network', name: 'neutron' }));
    for (const [face, url] of Object.entries(endpoints)) {
      await create('endpoint', { service_id: service.id, region_id: name, interface: face, url });
    }
    return name;
  }

  const revoke = (other) => call(token, 'DELETE', `${keystone}/auth/tokens`, undefined, { 'x-subject-token': other });

  return { addUser, addApplicationCredential, addRegion, revoke };
}
