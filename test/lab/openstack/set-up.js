import { connectIdentity } from './identity.js';
import { startServers } from './servers.js';

/** Jest's global set-up. The servers take too long to start for each file to have its own. */
export default async function setUp() {
  const { urls, stop } = await startServers();
  globalThis.stopOpenStack = stop;
  const identity = await connectIdentity(urls.keystone);
  await identity.addRegion('lenient', { public: urls.lenient });
  await identity.addRegion('strict', { public: urls.strict });
  const users = {
    systemAdmin: await identity.addUser({ role: 'admin', scope: 'system' }),
    projectAdmin: await identity.addUser({ role: 'admin', scope: 'project' }),
    member: await identity.addUser({ role: 'member', scope: 'project' }),
  };
  process.env.OPENSTACK_LAB = JSON.stringify({ urls, users });
}
