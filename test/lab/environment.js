import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Built from nothing, so that no child can reach the user's own clusters, Temporal servers or cloud accounts. */
export function createEnvironment({ dir, tools, kubeconfig, temporalAddress, awsPort }) {
  const folder = (name) => {
    mkdirSync(join(dir, name));
    return join(dir, name);
  };
  const bin = folder('bin');
  for (const [name, path] of Object.entries(tools)) symlinkSync(path, join(bin, name));
  return {
    PATH: [bin, process.env.PATH].join(delimiter),
    HOME: folder('home'),
    TMPDIR: folder('tmp'),
    XDG_STATE_HOME: folder('state'),
    XDG_CACHE_HOME: folder('cache'),
    XDG_CONFIG_HOME: folder('config'),
    KUBECONFIG: kubeconfig,
    ...(temporalAddress && { TEMPORAL_ADDRESS: temporalAddress }),
    // The servers are short-lived and small, so they can trade memory for the time that collecting garbage takes.
    GOGC: '400',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'lab',
    AWS_SECRET_ACCESS_KEY: 'lab',
    AWS_REGION: 'us-east-1',
    AWS_ENDPOINT_URL: `http://127.0.0.1:${awsPort}`,
  };
}
