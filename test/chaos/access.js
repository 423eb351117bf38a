import { join } from 'node:path';
import { HOME, prepareChart } from '../lab/chart.js';
import { serviceAccountToken, writeKubeconfig } from '../lab/credentials.js';
import * as make from '../lab/fixtures.js';

// What the docs ask for besides the config's own needs: teardowns by hand, and `replace`.
const RBAC = {
  deleteAnything: true,
  extraRules: [{ apiGroups: [''], resources: ['configmaps', 'secrets'], verbs: ['create', 'update'] }],
};

/** The ServiceAccount that the chart makes for this config, with the chart's roles. Returns its token. */
async function installIdentity(lab, config) {
  const manifests = await (await prepareChart(lab)).render({ config, rbac: RBAC });
  const wanted = manifests.filter((manifest) => /^ServiceAccount$|Role(Binding)?$/.test(manifest?.kind));
  const stored = await lab.kube.createAll(wanted);
  return serviceAccountToken(lab.kube, HOME, stored.find(({ kind }) => kind === 'ServiceAccount').metadata.name);
}

/** For each refusal, a token that earns it from the API server itself. */
async function createLapsedTokens({ kube }) {
  const accounts = await kube.createAll(['revoked', 'powerless'].map((name) => make.serviceAccount(HOME, name)));
  const [revoked, powerless] = await Promise.all(
    accounts.map(({ metadata }) => serviceAccountToken(kube, HOME, metadata.name)),
  );
  await kube.delete(accounts[0]);
  return { 401: revoked, 403: powerless };
}

/** The product's credentials, and the means to let them lapse. It has to be the proxy's first rule. */
export async function arrangeAccess(lab, proxy, config) {
  const token = await installIdentity(lab, config);
  const lapsedTokens = await createLapsedTokens(lab);
  const lapses = new Set();
  const counts = {};

  function covers({ code, namespace }, { path, query }) {
    // Where it may not get a namespace, the product lists it by name.
    const listsIt = path === '/api/v1/namespaces' && query.get('fieldSelector') === `metadata.name=${namespace}`;
    if (namespace) return listsIt || `${path}/`.includes(`/namespaces/${namespace}/`);
    // An account that has lost its rights still has its name.
    return code === 401 || !path.startsWith('/apis/authentication.k8s.io/');
  }

  proxy.intercept((request) => {
    const lapse = [...lapses].find((one) => covers(one, request));
    if (!lapse) return false;
    request.headers.authorization = `Bearer ${lapsedTokens[lapse.code]}`;
    counts[lapse.code] = (counts[lapse.code] ?? 0) + 1;
    lapse.refused.add(request.path);
    return false;
  });

  return {
    counts,
    kubeconfig: writeKubeconfig(join(lab.dir, 'product.kubeconfig'), { server: proxy.url, ca: lab.ca, token }),
    // Tokens differ only after their common header.
    secret: token.split('.').at(-1),
    /** Until `end`, the API server answers `code`: to everything, or about one namespace. `refused` has the paths. */
    lapse(code, namespace) {
      const lapse = { code, namespace, refused: new Set() };
      lapses.add(lapse);
      return { refused: lapse.refused, end: () => void lapses.delete(lapse) };
    },
  };
}
