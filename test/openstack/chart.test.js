import { prepareChart } from '../lab/chart.js';
import { startLab } from '../lab/index.js';
import { joinOpenStack } from '../lab/openstack/index.js';
import { cloudsSecret, routerFlavor } from '../lab/openstack/objects.js';
import { newNamespace } from '../lab/namespaces.js';
import { endOf, installPresetCrds } from '../lab/watching.js';

let lab, cloud;

beforeAll(async () => {
  [lab, cloud] = await Promise.all([startLab(), joinOpenStack()]);
  await Promise.all([cloud.empty(), installPresetCrds(lab, /^neutron/)]);
});
afterAll(() => lab?.stop());

test("understack-router-flavors prunes under the chart's rights, which reach one Secret", async () => {
  const [ns, chart] = await Promise.all([newNamespace(lab, 'cloud'), prepareChart(lab)]);
  const [kept] = await Promise.all(['kept', 'old'].map((name) => cloud.lenient.addFlavor(name)));
  const [old] = await lab.kube.createAll([
    ...['old', 'kept'].map((name) => routerFlavor(ns, name, { cloudName: 'main' })),
    cloudsSecret(ns, 'clouds', { main: { auth: cloud.users.projectAdmin.auth, region_name: 'lenient' } }),
  ]);
  const release = await chart.deploy({
    config: { rules: [{ preset: 'understack-router-flavors' }] },
    rbac: { cloudSecrets: { names: ['clouds'], namespaces: [ns] } },
  });

  await lab.kube.delete(old);
  expect((await endOf(lab, old)).outcome).toBe('clean');
  expect([await cloud.lenient.flavorNames(), await cloud.lenient.profileIds()]).toEqual([['kept'], [kept.profile.id]]);
  expect([await lab.kube.get(old), release.refusals()]).toEqual([undefined, []]);
  expect(await release.allowed([`get secrets ${ns} other`, `list secrets ${ns}`, 'delete namespaces'])).toEqual([]);
});
