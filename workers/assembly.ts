import type { Client } from '@temporalio/client';
import type { WorkerOptions } from '@temporalio/worker';
import { createActivities } from '../activities/index.js';
import { createGateway } from '../clients/aws/gateway.js';
import { ownNamespace } from '../clients/kubernetes/identity.js';
import type { Kube } from '../clients/kubernetes/transport.js';
import { policyOf, type Config } from '../model/config/config.js';
import type { SourceReader } from '../model/prune/objects.js';
import { accountRules } from '../model/rules/rule.js';
import { createSinks, type Observer } from './monitoring/sinks.js';

// What our workflows need of any worker that runs them: `teardown worker`, or a user's own through the library.

interface Clients {
  kube: Kube;
  client: Client;
  config: Config;
  readSource: SourceReader;
  temporalFlags: string[];
}

type ForActivities = Required<Pick<WorkerOptions, 'namespace' | 'activities' | 'maxHeartbeatThrottleInterval'>>;
type ForWorkflows = Required<Pick<WorkerOptions, 'sinks' | 'stickyQueueScheduleToStartTimeout'>>;

export function activityOptions({ kube, client, config, readSource, temporalFlags }: Clients): ForActivities {
  return {
    namespace: client.options.namespace,
    activities: createActivities({
      kube,
      temporal: client,
      aws: createGateway(config.aws),
      accountRules: accountRules(config),
      guards: policyOf(config, ownNamespace()),
      readSource,
      mappings: config.controllers,
      temporalFlags,
      backupDirectory: config.backup.directory,
    }),
    // An abort reaches a deletion in flight only with a heartbeat.
    maxHeartbeatThrottleInterval: '500ms',
  };
}

export function workflowOptions(observers: readonly Observer[]): ForWorkflows {
  return {
    sinks: createSinks(observers),
    // How long a workflow waits for a dead worker's cache before another worker may take it.
    stickyQueueScheduleToStartTimeout: '3s',
  };
}
