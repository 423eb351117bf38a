// Downloads the Temporal CLI. The SDK does that only on the way to starting a server, whose output would mix with a
// command's own, and only through its one-per-process Runtime: hence a process of its own.
import { Runtime } from '@temporalio/worker';
import { messageOf } from '../../model/errors.js';
import { DAY } from '../../model/text/duration.js';
import { LOOPBACK } from './ports.js';

const [downloadDir = null, version = 'default'] = process.argv.slice(2);

try {
  const runtime = Runtime.instance();
  const server = await runtime.createEphemeralServer({
    type: 'dev-server',
    // The SDK's name and version only choose a release when `version` is "default".
    exe: { type: 'cached-download', downloadDir, version, ttl: DAY, sdkName: 'sdk-typescript', sdkVersion: '' },
    namespace: 'default',
    ip: LOOPBACK,
    port: null,
    ui: false,
    uiPort: null,
    dbFilename: null,
    log: { format: 'json', level: 'error' },
    extraArgs: [],
  });
  await runtime.shutdownEphemeralServer(server);
} catch (error) {
  console.error(messageOf(error).replaceAll('\n', ' '));
  process.exit(1);
}
