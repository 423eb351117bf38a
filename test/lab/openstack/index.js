import { connectIdentity } from './identity.js';
import { connectNetwork } from './network.js';

/** The servers of this run. `lenient` and `strict` are the two Neutrons, and the names of their regions. */
export async function joinOpenStack() {
  if (!process.env.OPENSTACK_LAB) throw new Error('Run these tests with "npm run test:openstack"');
  const { urls, users } = JSON.parse(process.env.OPENSTACK_LAB);
  const [identity, lenient, strict] = await Promise.all([
    connectIdentity(urls.keystone),
    connectNetwork(urls.keystone, urls.lenient),
    connectNetwork(urls.keystone, urls.strict),
  ]);
  const empty = () => Promise.all([lenient.empty(), strict.empty()]);
  return { keystone: urls.keystone, users, identity, lenient, strict, empty };
}
