// The Kube transport over a list of objects, with as much of an API server as a round needs.
import { RequestError } from '../../../dist/model/kubernetes/failures.js';
import { KINDS, toRaw } from './worlds.js';

const PATH = /^\/(?:api|apis\/([^/]+))\/v1(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?$/;

const groupList = (types) => ({
  kind: 'APIGroupDiscoveryList',
  items: [...new Set(types.map(({ group }) => group))].map((name) => {
    const resources = types
      .filter(({ group }) => group === name)
      .map(({ kind, plural, namespaced }) => ({
        resource: plural,
        responseKind: { kind },
        scope: namespaced ? 'Namespaced' : 'Cluster',
        verbs: ['get', 'list', 'delete'],
      }));
    return { metadata: { name }, versions: [{ version: 'v1', resources }] };
  }),
});

/** `cluster.statusOfReading(type)` is the error status that reads of a kind get now, if any. */
export function createFakeKube(cluster) {
  // A round lists every kind, so others are served only once they have an object.
  const served = new Set([KINDS.crd, KINDS.widget]);

  async function request({ method = 'GET', path, body }) {
    if (path === '/api' || path === '/apis') {
      for (const { type } of cluster.objects) served.add(type);
      return groupList([...served].filter(({ group }) => (group === '') === (path === '/api')));
    }
    // Events, and questions about the caller's rights.
    if (method === 'POST') return { status: { allowed: false, userInfo: { username: 'worker' } } };
    const [, group = '', namespace, plural, name] = PATH.exec(path);
    const type = [...served].find((one) => one.group === group && one.plural === plural);
    if (!type) throw new RequestError(`${path} is not served`, { status: 404 });
    const status = method === 'GET' && cluster.statusOfReading(type);
    if (status) throw new RequestError(`${path} cannot be read`, { status });

    const objects = cluster.objects.filter((one) => one.type === type && (!namespace || one.namespace === namespace));
    if (!name) return { metadata: {}, items: objects.map(toRaw) };
    const object = objects.find((one) => one.name === name);
    if (!object) throw new RequestError(`${path} is not found`, { status: 404, namesObject: true });
    if (method === 'DELETE' && !body.dryRun) {
      if (body.preconditions.uid !== object.uid) throw new RequestError('The UID differs', { status: 409 });
      cluster.delete(object);
    }
    return toRaw(object);
  }
  return { access: { server: 'https://simulated' }, request };
}
