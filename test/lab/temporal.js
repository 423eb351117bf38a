import { createRequire } from 'node:module';
import { join } from 'node:path';

const require = createRequire(import.meta.url);

/** A Temporal dev server that keeps its ports and its SQLite file across restarts. */
export function createTemporalServer({ dir, tools, ports, processes }) {
  const ui = `http://127.0.0.1:${ports.temporalUi}`;
  const flags = [
    '--ip=127.0.0.1',
    `--port=${ports.temporal}`,
    `--ui-port=${ports.temporalUi}`,
    `--http-port=${ports.temporalHttp}`,
    `--metrics-port=${ports.temporalMetrics}`,
    `--db-filename=${join(dir, 'temporal.db')}`,
    // Survives a killed server. Only a power cut would lose writes.
    '--sqlite-pragma=journal_mode=WAL',
    '--sqlite-pragma=synchronous=OFF',
    '--dynamic-config-value=frontend.enableServerVersionCheck=false',
  ];
  let server;
  let client;

  async function isReady() {
    const response = await fetch(`${ui}/api/v1/namespaces/default`);
    await response.arrayBuffer();
    return response.ok;
  }

  return {
    ui,
    async start() {
      const starting = server ?? processes.startServer(tools.temporal, ['server', 'start-dev', ...flags], isReady);
      // Loading blocks this process, and with it the proxies and operators, so it happens before any test begins.
      require('@temporalio/client');
      server = await starting;
    },
    async kill() {
      await server?.kill('SIGKILL');
      server = undefined;
    },
    client() {
      const { Client, Connection } = require('@temporalio/client');
      client ??= new Client({ connection: Connection.lazy({ address: `127.0.0.1:${ports.temporal}` }) });
      return client;
    },
    closeClient: () => client?.connection.close(),
  };
}
