const IMAGES = 'image.openshift.io';
const PROJECTS = 'project.openshift.io';
const TAG_KINDS = { imagestreamtags: 'ImageStreamTag', imagetags: 'ImageTag' };
const VERBS = ['get', 'list', 'delete'];

const success = { kind: 'Status', status: 'Success' };
const failure = (code, name) => [code, { kind: 'Status', code, message: `${name}: HTTP ${code}`, details: { name } }];
const listOf = (items) => [200, { metadata: {}, items }];

function groupOf(name, scope, kinds) {
  const resources = Object.entries(kinds).map(([resource, kind]) => ({
    ...{ resource, scope, verbs: VERBS },
    ...{ singularResource: kind.toLowerCase(), responseKind: { kind } },
  }));
  return { metadata: { name }, versions: [{ version: 'v1', freshness: 'Current', resources }] };
}

/**
 * Plays the kinds of OpenShift's API server that have no UID of their own. A tag is an entry of its ImageStream, and
 * a Project is its Namespace: anyone may use it who may read that namespace. Returns the streams, by `namespace/name`.
 */
export function playOpenShift(lab, proxy) {
  const streams = new Map();

  function images({ method, body }, [, namespace, resource, name]) {
    const all = [...streams.values()].filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    const objects = all.flatMap((stream) =>
      resource in TAG_KINDS
        ? stream.tags.map((tag) => ({ metadata: { ...stream.metadata, name: `${stream.metadata.name}:${tag}` } }))
        : [{ metadata: stream.metadata }],
    );
    if (!name) return listOf(objects);
    const object = objects.find(({ metadata }) => metadata.name === name);
    if (!object) return failure(404, name);
    if (method === 'GET') return [200, object];
    const [streamName, tag] = name.split(':');
    const stream = streams.get(`${namespace}/${streamName}`);
    const { uid, resourceVersion = stream.metadata.resourceVersion } = body.preconditions;
    if (uid !== stream.metadata.uid || resourceVersion !== stream.metadata.resourceVersion) return failure(409, name);
    if (!tag) streams.delete(`${namespace}/${streamName}`);
    stream.tags = stream.tags.filter((other) => other !== tag);
    stream.metadata.resourceVersion = String(Number(resourceVersion) + 1);
    return [200, success];
  }

  async function projects({ method, body }, name) {
    if (!name) return listOf(await lab.kube.list('v1', 'Namespace'));
    const { status, body: answer } = await lab.kube.request(method, `/api/v1/namespaces/${name}`, body || undefined);
    return [status, method === 'DELETE' && status < 300 ? success : answer];
  }

  proxy.intercept(
    ({ path }) => path === '/apis',
    async (_, { forward, reply }) => {
      const { status, body, headers } = await forward();
      body.items?.push(
        groupOf(IMAGES, 'Namespaced', { imagestreams: 'ImageStream', ...TAG_KINDS }),
        groupOf(PROJECTS, 'Cluster', { projects: 'Project' }),
      );
      reply(status, body, headers);
    },
  );
  proxy.intercept(
    ({ path }) => path.includes('.openshift.io/v1/'),
    async (request, { reply }) => {
      const path = decodeURIComponent(request.path);
      const address = /v1(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/(.+))?$/.exec(path);
      if (request.query.has('watch')) return reply(...failure(405, 'watch'));
      reply(...(path.includes(IMAGES) ? images(request, address) : await projects(request, address[3])));
    },
  );
  return streams;
}
