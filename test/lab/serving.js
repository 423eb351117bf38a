import { until } from './until.js';

const AGGREGATED = { accept: 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList' };

/** Makes a CRD of the fixtures serve only `version`, or none, and waits until the API server has followed. */
export async function serveOnly({ kube }, crd, version) {
  const { group, names, versions } = crd.spec;
  const both = ['v1', 'v2'].map((name) => ({ ...versions[0], name, served: name === version, storage: name === 'v1' }));
  await kube.patch(crd, { spec: { versions: both } });
  for (const { name, served } of both) {
    await until(`${name} of ${names.plural} to be ${served ? 'served' : 'unserved'}`, async () => {
      const { status } = await kube.request('GET', `/apis/${group}/${name}/${names.plural}`);
      const { body } = await kube.request('GET', '/apis', undefined, AGGREGATED);
      const listed = body.items.find(({ metadata }) => metadata.name === group)?.versions ?? [];
      return status === (served ? 200 : 404) && listed.some((entry) => entry.version === name) === served;
    });
  }
}
