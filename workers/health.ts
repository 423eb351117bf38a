import { once } from 'node:events';
import { createServer } from 'node:http';
import { Gauge, Registry } from 'prom-client';
import { messageOf, UsageError } from '../model/errors.js';
import { addProcessMetrics } from './monitoring/registry.js';

export interface HealthFlags {
  healthPort?: number;
  healthHost?: string;
}

type Role = 'worker' | 'watcher';

/** What a process shows on its port. */
export interface Health {
  registry: Registry;
  isServed: boolean;
  /** Sets what keeps a role from being ready. Until then it is "starting". */
  judge(role: Role, problems: () => string[]): void;
  beforeScrape(refresh: () => Promise<void>): void;
  close(): void;
}

interface Reply {
  status: number;
  body: string;
  type?: string;
}

/** Serves /healthz, /readyz with a line for each problem, and /metrics. Without a port it opens none. */
export async function openHealth(
  { healthPort: port, healthHost: host }: HealthFlags,
  clusterId: string,
  roles: readonly Role[],
): Promise<Health> {
  if (port === undefined && host !== undefined) throw new UsageError('--health-host needs --health-port.');
  const registry = new Registry();
  // The label is not `cluster`, which many Prometheus set-ups add themselves.
  registry.setDefaultLabels({ cluster_id: clusterId });
  const judges = new Map(roles.map((role) => [role, (): string[] => ['starting']]));
  const refreshers: (() => Promise<void>)[] = [];
  const ready = new Gauge({
    name: 'teardown_ready',
    help: 'Whether this worker or watcher is ready.',
    labelNames: ['role'],
    registers: [registry],
  });

  async function answer(path: string | undefined): Promise<Reply> {
    if (path === '/healthz') return { status: 200, body: 'ok\n' };
    if (path === '/readyz') {
      const problems = [...new Set([...judges.values()].flatMap((judge) => judge()))];
      return { status: problems.length > 0 ? 503 : 200, body: `${problems.join('\n') || 'ok'}\n` };
    }
    if (path !== '/metrics') return { status: 404, body: 'The paths are /healthz, /readyz and /metrics.\n' };
    await Promise.all(refreshers.map((refresh) => refresh()));
    for (const [role, judge] of judges) ready.set({ role }, judge().length === 0 ? 1 : 0);
    return { status: 200, body: await registry.metrics(), type: registry.contentType };
  }

  const server = createServer(({ url = '' }, response) => {
    void answer(url.split('?')[0])
      .catch((error: unknown): Reply => ({ status: 500, body: `${messageOf(error)}\n` }))
      .then(({ status, body, type = 'text/plain' }) => response.writeHead(status, { 'content-type': type }).end(body));
  });
  if (port !== undefined) {
    const address = host ?? '127.0.0.1';
    await once(server.listen(port, address), 'listening').catch((error: unknown) => {
      throw new UsageError(`Cannot listen on ${address}:${port} for --health-port: ${messageOf(error)}`);
    });
    addProcessMetrics(registry);
  }
  return {
    registry,
    isServed: port !== undefined,
    judge: (role, problems) => void judges.set(role, problems),
    beforeScrape: (refresh) => void refreshers.push(refresh),
    close() {
      server.close().closeAllConnections();
    },
  };
}
