import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';

export function writeKubeconfig(path, { server, ca, token, namespace }) {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'lab', cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name: 'lab', user: { token } }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace } }],
    'current-context': 'lab',
  };
  // kubectl reads YAML 1.1, where a bare `n` or `on` is a boolean.
  writeFileSync(path, stringify(config, { version: '1.1' }), { mode: 0o600 });
  return path;
}

export async function serviceAccountToken(kube, namespace, name) {
  const { status, body } = await kube.request('POST', `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'TokenRequest',
    spec: { expirationSeconds: 24 * 3600 },
  });
  if (status !== 201) throw new Error(`No token for ServiceAccount ${namespace}/${name}: ${body.message}`);
  return body.status.token;
}
