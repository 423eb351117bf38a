import { once } from 'node:events';
import { get as httpsGet } from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { createTransport } from './transport.js';
import { until } from './until.js';

const AGGREGATED_DISCOVERY = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

const failure = (status, message) => Object.assign(new Error(message), { status });
const ignoring = (status) => (error) => {
  if (error.status !== status) throw error;
};

/**
 * The tests' own view of the cluster. It shares no code with the product, so one bug cannot fool both.
 * Objects are addressed like manifests, and a refused call throws an error with the HTTP `status`.
 */
export function createKube(connection) {
  const { request, close } = createTransport(connection);
  const discovery = new Map();

  async function call(method, path, body, throttled = 0) {
    const answer = await request(method, path, body);
    if (answer.status < 300) return answer.body;
    // The API server also answers 429 while it warms the cache of a new kind.
    if (answer.status === 429 && throttled < 100) return sleep(100).then(() => call(method, path, body, throttled + 1));
    throw failure(answer.status, `${method} ${path}: ${answer.status} ${answer.body?.message ?? answer.body}`);
  }

  async function collectionPath(apiVersion, kind, namespace) {
    const base = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const find = () => discovery.get(base)?.find((entry) => entry.kind === kind && !entry.name.includes('/'));
    if (!find()) discovery.set(base, (await call('GET', base)).resources);
    const resource = find();
    if (!resource) throw failure(404, `${apiVersion} does not serve ${kind}`);
    return `${base}${resource.namespaced && namespace ? `/namespaces/${namespace}` : ''}/${resource.name}`;
  }

  async function callOn(method, { apiVersion, kind, metadata }, body, subresource = '') {
    const collection = await collectionPath(apiVersion, kind, metadata.namespace);
    return call(method, `${collection}/${encodeURIComponent(metadata.name)}${subresource}`, body);
  }

  const get = (object) => callOn('GET', object).catch(ignoring(404));

  async function create(object) {
    return call('POST', await collectionPath(object.apiVersion, object.kind, object.metadata.namespace), object);
  }

  /** Creates the object unless its name is taken. */
  const ensure = async (object) => (await create(object).catch(ignoring(409))) ?? get(object);

  /** Namespaces go first, so that one list can hold a namespace and its contents. */
  async function createAll(objects) {
    const namespaces = objects.filter(({ kind }) => kind === 'Namespace');
    const stored = await pLimit(32).map(namespaces, create);
    return pLimit(32).map(objects, (object) =>
      object.kind === 'Namespace' ? stored[namespaces.indexOf(object)] : create(object),
    );
  }

  async function list(apiVersion, kind, { namespace, labelSelector = '' } = {}) {
    const path = await collectionPath(apiVersion, kind, namespace);
    const items = [];
    let token = '';
    do {
      const page = await call('GET', `${path}?${new URLSearchParams({ limit: 2000, labelSelector, continue: token })}`);
      items.push(...page.items.map((item) => ({ apiVersion, kind, ...item })));
      token = page.metadata.continue;
    } while (token);
    return items;
  }

  async function installCrd(crd) {
    const stored = await ensure(crd);
    const { group, names, versions } = crd.spec;
    const version = versions.find(({ served }) => served).name;
    await until(`${crd.metadata.name} to be served`, async () => {
      const { body } = await request('GET', '/apis', undefined, { accept: AGGREGATED_DISCOVERY });
      const discovered = body.items
        .find(({ metadata }) => metadata.name === group)
        ?.versions.find((entry) => entry.version === version)
        ?.resources.some(({ resource }) => resource === names.plural);
      // A CRD installed again may have another scope or plural.
      discovery.delete(`/apis/${group}/${version}`);
      return discovered && list(`${group}/${version}`, names.kind);
    });
    return stored;
  }

  /** Given a manifest without a UID, waits until nothing has its name. */
  async function gone(object, options) {
    const { name, uid } = object.metadata;
    const isGone = async () => {
      const current = await get(object);
      return !current || (uid !== undefined && current.metadata.uid !== uid);
    };
    await until(`${object.kind} ${name} to be gone`, isGone, options);
  }

  /** Resolves once the watch of a whole kind has begun. */
  async function watch({ apiVersion, kind }, onEvent, signal) {
    const { server, ca, token } = connection;
    const url = `${server}${await collectionPath(apiVersion, kind)}?watch=true&resourceVersion=0`;
    const watching = httpsGet(url, { ca, signal, headers: { authorization: `Bearer ${token}` } });
    const [input] = await once(watching, 'response');
    if (input.statusCode !== 200) throw failure(input.statusCode, `Cannot watch ${kind}`);
    // Ending a watch is an error to its request.
    watching.on('error', () => undefined);
    createInterface({ input })
      .on('line', (line) => onEvent(JSON.parse(line)))
      .on('error', () => undefined);
  }

  return {
    request,
    watch,
    create,
    createAll,
    ensure,
    get,
    list,
    patch: (object, patch) => callOn('PATCH', object, patch),
    patchStatus: (object, patch) => callOn('PATCH', object, patch, '/status'),
    delete: (object, options) => callOn('DELETE', object, options).catch(ignoring(404)),
    installCrd,
    gone,
    close,
  };
}
