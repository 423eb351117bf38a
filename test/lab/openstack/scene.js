import { namespace, uniqueName } from '../fixtures.js';
import { startLab, until } from '../index.js';
import { historyText } from '../teardowns.js';
import { endOf, installPresetCrds, startWatcher, workflowFor, writeConfig } from '../watching.js';
import { joinOpenStack } from './index.js';
import { cloudsSecret, FLAVOR_TYPE, routerFlavor } from './objects.js';

/** A cluster whose worker and watcher run the preset, beside the OpenStack servers. */
export async function startScene() {
  const [lab, cloud] = await Promise.all([startLab(), joinOpenStack()]);
  const { kube } = lab;
  const config = writeConfig(lab, {
    rules: [{ preset: 'understack-router-flavors', retry: { attempts: 2, interval: '100ms' } }],
    prune: [{ name: 'flavors', provider: { type: 'understack-router-flavors' } }],
  });
  const startWorker = () => lab.startWorker(['--config', config]);
  const commands = await installPresetCrds(lab)
    .then(() => Promise.all([startWatcher(lab, config), startWorker()]))
    .catch((error) => lab.stop().then(() => Promise.reject(error)));

  /** A new namespace with a Secret of these clouds.yaml entries. `desire` adds an object for one of them. */
  async function addTenant(clouds, files) {
    const ns = (await kube.create(namespace(uniqueName('ns')))).metadata.name;
    const secret = await kube.create(cloudsSecret(ns, 'clouds', clouds, files));
    return {
      ns,
      desire: (name, cloudName, options) => kube.create(routerFlavor(ns, name, { cloudName, ...options })),
      setClouds: (others) => kube.patch(secret, { stringData: cloudsSecret(ns, 'clouds', others).stringData }),
    };
  }

  async function workflowIds(query) {
    const ids = new Set();
    for await (const { workflowId } of lab.temporalClient().workflow.list({ query })) ids.add(workflowId);
    return [...ids];
  }
  const signal = (id, name, input = {}) => lab.temporalClient().workflow.getHandle(id).signal(name, input);

  return {
    lab,
    cloud,
    addTenant,
    signal,
    killWorker: () => commands.at(-1).kill('SIGKILL'),
    startWorker: async () => void commands.push(await startWorker()),
    entry: (user, region_name = 'lenient') => ({ auth: cloud.users[user].auth, region_name }),
    prune: (...args) => lab.teardown(['prune', 'flavors', '--config', config, '-o', 'json', ...args]),
    /** Deletes the object, and returns the ID of its cleanup. */
    startDeleting: (object) => kube.delete(object).then(() => workflowFor(lab, object)),
    /** Deletes the object, and returns its cleanup's last report. */
    remove: (object) => kube.delete(object).then(() => endOf(lab, object)),
    /** Every history, log and event that the product has written. */
    async records() {
      const histories = await Promise.all((await workflowIds()).map((id) => historyText(lab, id)));
      const logs = commands.flatMap((command) => [command.stdout(), command.stderr()]);
      return [...histories, ...logs, JSON.stringify(await kube.list('v1', 'Event'))].join('\n');
    },
    /** Every prune reads all objects and the whole cloud, so each test starts with none of either. */
    async reset() {
      for (const object of await kube.list(...FLAVOR_TYPE)) {
        await kube.patch(object, { metadata: { finalizers: null } });
        await kube.delete(object);
      }
      await until('every workflow to end', async () => {
        const open = await workflowIds("ExecutionStatus = 'Running'");
        await Promise.allSettled(open.map((id) => lab.temporalClient().workflow.getHandle(id).terminate()));
        return open.length === 0;
      });
      await cloud.empty();
    },
  };
}
