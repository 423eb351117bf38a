import { mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startControlPlane } from './control-plane.js';
import { serviceAccountToken, writeKubeconfig } from './credentials.js';
import { createEnvironment } from './environment.js';
import { uniqueName } from './fixtures.js';
import { reservePorts } from './ports.js';
import { superviseProcesses } from './processes.js';
import { startProxy } from './proxy.js';
import { createTemporalServer } from './temporal.js';
import { findTools } from './tools.js';
import { startWebhook } from './webhook.js';

export { until } from './until.js';

export const CLI = fileURLToPath(new URL('../../dist/starters/cli/main.js', import.meta.url));
const PORTS = [
  'etcd',
  'etcdPeer',
  'apiServer',
  'temporal',
  'temporalUi',
  'temporalHttp',
  'temporalMetrics',
  'aws',
  'moto',
];
// A command ends before optimised code or a small heap pays off: these save up to a third of its CPU time.
const SHORT_LIVED = ['--no-opt', '--min-semi-space-size=64', '--max-semi-space-size=64'];
const SERVICES = ['worker', 'watch'];

/** A throwaway Kubernetes control plane and Temporal server on loopback, and the means to drive and break them. */
export async function startLab({ temporal = true, apiServerFlags } = {}) {
  const tools = await findTools();
  const { ports, release } = await reservePorts(PORTS);
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'teardown-lab-')));
  const kubeconfig = join(dir, 'kubeconfig');
  const temporalAddress = temporal ? `127.0.0.1:${ports.temporal}` : undefined;
  const env = createEnvironment({ dir, tools, kubeconfig, temporalAddress, awsPort: ports.aws });
  const processes = superviseProcesses(dir, env);
  const temporalServer = createTemporalServer({ dir, tools, ports, processes });

  const cleanups = [release, processes.stop, temporalServer.closeClient];
  const onStop = (cleanup) => void cleanups.push(cleanup);
  async function stop() {
    const errors = [];
    for (const cleanup of cleanups.splice(0).reverse()) {
      try {
        await cleanup();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }

  const [cluster] = await Promise.all([
    startControlPlane({ dir, tools, ports, processes, apiServerFlags }),
    temporal && temporalServer.start(),
  ]).catch(async (error) => {
    await stop();
    throw error;
  });
  const { admin, kube, tls } = cluster;
  onStop(kube.close);
  writeKubeconfig(kubeconfig, admin);

  async function kubeconfigFor({ namespace, serviceAccount, server = admin.server, ca = admin.ca } = {}) {
    const token = serviceAccount ? await serviceAccountToken(kube, namespace, serviceAccount) : admin.token;
    return writeKubeconfig(join(dir, uniqueName('kubeconfig')), { server, ca, token, namespace });
  }

  const spawnTeardown = (args, options) =>
    processes.start(process.execPath, [...(SERVICES.includes(args[0]) ? [] : SHORT_LIVED), CLI, ...args], options);

  return {
    dir,
    kubeconfig,
    server: admin.server,
    ca: admin.ca,
    etcd: `http://127.0.0.1:${ports.etcd}`,
    clusterId: cluster.clusterId,
    tools,
    temporalAddress,
    temporalUi: temporal ? temporalServer.ui : undefined,
    env,
    kube,
    kubeconfigFor,
    audit: cluster.audit,

    spawn: processes.start,
    kubectl: (args, options) => processes.start(tools.kubectl, args, options).exited,
    temporal: (args, options) => processes.start(tools.temporal, args, options).exited,
    teardown: (args, options) => spawnTeardown(args, options).exited,
    spawnTeardown,
    async startWorker(args = [], options) {
      const worker = spawnTeardown(['worker', ...args], options);
      await worker.waitForOutput(/worker ready/);
      return worker;
    },

    killApiServer: cluster.killApiServer,
    startApiServer: cluster.startApiServer,
    killTemporal: temporalServer.kill,
    startTemporal: temporalServer.start,
    temporalClient: temporalServer.client,

    async startProxy() {
      const proxy = await startProxy({ server: admin.server, tls });
      onStop(proxy.close);
      /** Puts `manifest` back before the reply to each DELETE of it, so that no test depends on who is faster. */
      const keepRecreating = (manifest, isActive = () => true) => {
        const { namespace, name } = manifest.metadata;
        const isItsDelete = ({ method, path, body }) =>
          method === 'DELETE' && !body?.dryRun && path.includes(`/${namespace}/`) && path.endsWith(`/${name}`);
        return proxy.intercept(isItsDelete, async (_, { forward }) => {
          await forward();
          if (await isActive()) await kube.ensure(manifest);
        });
      };
      return { ...proxy, keepRecreating, kubeconfig: await kubeconfigFor({ server: proxy.url }) };
    },
    /** The same proxy before any other server of the tests. Its certificate is signed by `ca`. */
    async startFront(server) {
      const front = await startProxy({ server, tls });
      onStop(front.close);
      return front;
    },
    async startWebhook(review) {
      const webhook = await startWebhook({ tls }, review);
      onStop(webhook.close);
      return webhook;
    },

    async startAws() {
      const aws = await (await import('./aws.js')).startAws({ ports, processes });
      onStop(aws.close);
      return aws;
    },

    onStop,
    stop,
  };
}
