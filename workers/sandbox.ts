import type { Worker as Thread } from 'node:worker_threads';
import { UnexpectedError, Worker, type WorkerOptions } from '@temporalio/worker';
import type { Workflow, WorkflowCreator } from '@temporalio/worker/lib/workflow/interface.js';
import { SECOND } from '../model/duration.js';

// The SDK has no public way to stand between a worker and its workflows. Its version is pinned for the sake of this too.

/** Where all workflows of a worker run: one V8 context, usually on a thread of its own. */
export type Sandbox = WorkflowCreator;
export type SandboxedRun = Workflow;

interface Containment {
  /** Wraps the sandbox. */
  guard?: (sandbox: Sandbox) => Sandbox;
  /** How long the thread may owe an answer and give none. */
  patienceMs?: number;
}

// The SDK's own limit stops a workflow between two promises, and leaves the rest to run as the next workflow.
const NO_LIMIT_MS = 2 ** 32 - 1;

/** A worker that outlives whatever its workflows do. */
export function createWorker(
  options: WorkerOptions,
  { guard = (sandbox) => sandbox, patienceMs = 15 * SECOND }: Containment = {},
): Promise<Worker> {
  class ContainedWorker extends Worker {
    protected static override async createWorkflowCreator(
      ...[bundle, compiled, logger]: Parameters<typeof Worker.createWorkflowCreator>
    ): Promise<Sandbox> {
      const open = (): Promise<Sandbox> =>
        super.createWorkflowCreator(bundle, { ...compiled, isolateExecutionTimeoutMs: NO_LIMIT_MS }, logger);
      return guard(await replaceWhenLost(open, patienceMs));
    }
  }
  return ContainedWorker.create(options);
}

/**
 * A stray rejection or a full heap ends the thread, and the SDK would then shut the worker down. Here only the tasks
 * of the workflows that were on it fail, and Temporal's retry replays them on a new thread.
 */
async function replaceWhenLost(open: () => Promise<Sandbox>, patienceMs: number): Promise<Sandbox> {
  let current: Promise<Sandbox> | undefined;
  function start(): Promise<Sandbox> {
    const lose = (): void => {
      if (current === started) current = undefined;
    };
    const started = open().then(
      (sandbox) => watch(sandbox, patienceMs, lose),
      (error: unknown) => {
        lose();
        throw new Error('The thread for workflows did not start', { cause: error });
      },
    );
    return started;
  }
  await (current = start());
  return {
    createWorkflow: async (options) => (await (current ??= start())).createWorkflow(options),
    destroy: async () => (await current)?.destroy(),
  };
}

function watch(sandbox: Sandbox, patienceMs: number, onLost: () => void): Sandbox {
  const { workerThreadClients = [] } = sandbox as { workerThreadClients?: { workerThread: Thread }[] };
  let owed = 0;
  const watchdog = setTimeout(() => {
    if (owed > 0) for (const { workerThread } of workerThreadClients) void workerThread.terminate();
  }, patienceMs).unref();

  async function ask<Answer>(call: () => Promise<Answer>): Promise<Answer> {
    if (owed++ === 0) watchdog.refresh();
    try {
      return await call();
    } catch (error) {
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- the SDK's own mark of a lost thread
      if (!(error instanceof UnexpectedError)) throw error;
      onLost();
      throw new Error(`The thread for workflows is being replaced: ${error.message}`, { cause: error });
    } finally {
      owed--;
      watchdog.refresh();
    }
  }
  return {
    async createWorkflow(options) {
      const run = await ask(() => sandbox.createWorkflow(options));
      return {
        activate: (activation) => ask(() => run.activate(activation)),
        getAndResetSinkCalls: () => ask(() => run.getAndResetSinkCalls()),
        dispose: () => ask(() => run.dispose()),
      };
    },
    destroy: () => ask(() => sandbox.destroy()),
  };
}
