import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAuditLog } from './audit.js';
import { writeKubeconfig } from './credentials.js';
import { configMap, namespace, serviceAccount } from './fixtures.js';
import { createKube } from './kube.js';

// With no kubelet to report in, these would taint every Node, mark its pods unready and delete them.
const NODE_CONTROLLERS = ['node-lifecycle-controller', 'taint-eviction-controller', 'pod-garbage-collector-controller'];

/** Real etcd, kube-apiserver and kube-controller-manager. There is no scheduler and no kubelet. */
export async function startControlPlane({ dir, tools, ports, processes, apiServerFlags = [] }) {
  const server = `https://127.0.0.1:${ports.apiServer}`;
  const etcdUrl = `http://127.0.0.1:${ports.etcd}`;
  const certFile = join(dir, 'certs/apiserver.crt');
  const { tokens, tokenFile, signingKeyFile } = writeSecrets(dir);
  const auditLog = createAuditLog(dir);
  const connectAs = (token) => ({ server, ca: readFileSync(certFile, 'utf8'), token });
  let apiServer;

  function startEtcd() {
    const peerUrl = `http://127.0.0.1:${ports.etcdPeer}`;
    const flags = [
      `--data-dir=${join(dir, 'etcd')}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      // A lone member waits out an election timeout before it leads.
      '--heartbeat-interval=20',
      '--election-timeout=100',
      '--unsafe-no-fsync',
    ];
    const isHealthy = async () => (await (await fetch(`${etcdUrl}/health`)).json()).health === 'true';
    // etcd 3.4 starts on Arm only when told to.
    const env = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};
    return processes.startServer(tools.etcd, flags, isHealthy, { env });
  }

  async function startApiServer() {
    const flags = [
      `--etcd-servers=${etcdUrl}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      `--secure-port=${ports.apiServer}`,
      `--cert-dir=${join(dir, 'certs')}`,
      `--token-auth-file=${tokenFile}`,
      '--authorization-mode=RBAC',
      `--service-account-key-file=${signingKeyFile}`,
      `--service-account-signing-key-file=${signingKeyFile}`,
      `--service-account-issuer=${server}`,
      '--service-cluster-ip-range=10.96.0.0/16',
      // Webhooks and APIServices are then reached through endpoints, and no cluster IP is ever dialled.
      '--enable-aggregator-routing=true',
      // Pods need no ServiceAccount to exist, and new Nodes get no taint that nothing would lift.
      '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
      ...auditLog.flags,
      // Of two flags with one name, the later counts.
      ...apiServerFlags,
    ];
    apiServer ??= await processes.startServer(tools['kube-apiserver'], flags, async () => {
      // The certificate exists only once the server has made it.
      const probe = createKube(connectAs(tokens.admin));
      return (await probe.request('GET', '/readyz').finally(probe.close)).status === 200;
    });
  }

  async function killApiServer() {
    await apiServer?.kill('SIGKILL');
    apiServer = undefined;
  }

  function startControllerManager(kube) {
    const flags = [
      `--kubeconfig=${writeKubeconfig(join(dir, 'controller-manager.kubeconfig'), connectAs(tokens.controllers))}`,
      `--controllers=*,${NODE_CONTROLLERS.map((name) => `-${name}`).join(',')}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=1000',
      '--kube-api-burst=2000',
      `--root-ca-file=${certFile}`,
      `--service-account-private-key-file=${signingKeyFile}`,
      // The default is a system folder, which it would create.
      `--flex-volume-plugin-dir=${join(dir, 'volume-plugins')}`,
    ];
    const isWorking = async () =>
      (await kube.get(serviceAccount('default', 'default'))) && kube.get(configMap('default', 'kube-root-ca.crt'));
    return processes.startServer(tools['kube-controller-manager'], flags, isWorking);
  }

  await startEtcd();
  await startApiServer();
  const admin = connectAs(tokens.admin);
  const kube = createKube(admin);
  await startControllerManager(kube);

  return {
    admin,
    kube,
    clusterId: (await kube.get(namespace('kube-system'))).metadata.uid,
    // Self-signed for 127.0.0.1, so it serves the lab's other HTTPS servers too.
    tls: { cert: admin.ca, key: readFileSync(join(dir, 'certs/apiserver.key'), 'utf8') },
    audit: auditLog.read,
    startApiServer,
    killApiServer,
  };
}

function writeSecrets(dir) {
  const tokens = { admin: randomUUID(), controllers: randomUUID() };
  const tokenFile = join(dir, 'tokens.csv');
  writeFileSync(
    tokenFile,
    `${tokens.admin},admin,admin,system:masters\n` +
      `${tokens.controllers},system:kube-controller-manager,controllers,system:masters\n`,
  );
  const signingKeyFile = join(dir, 'service-account.key');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(signingKeyFile, privateKey.export({ type: 'sec1', format: 'pem' }));
  return { tokens, tokenFile, signingKeyFile };
}
