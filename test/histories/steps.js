import { until } from '../lab/index.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';

/** What the scenes do with a workflow. Each step checks that it has reached the state that it records. */
export function stepsFor(lab, keep) {
  const handle = (id) => lab.temporalClient().workflow.getHandle(id);
  const isOnTimer = async (id) => (await handle(id).fetchHistory()).events.at(-1).timerStartedEventAttributes;

  return {
    handle,
    untilOnTimer: (id) => until(`${id} to wait on a timer`, () => isOnTimer(id)),

    /** Keeps the history of a workflow that is blocked by `cause` and doing nothing. */
    async parked(name, id, cause) {
      const report = await untilBlocked(lab, id, cause);
      if (cause !== 'approval-needed') await until(`${id} to park`, () => isOnTimer(id));
      await keep(`${name}.parked`, id);
      return report;
    },

    async ended(name, id, expected) {
      const { outcome } = await untilEnded(lab, id);
      if (outcome !== expected) throw new Error(`${name} ended ${outcome}, not ${expected}`);
      await keep(name, id);
    },

    async decide(id, name, input) {
      const answer = await handle(id).executeUpdate(name, { args: [{ by: 'recorder', reason: 'a scene', ...input }] });
      if (!answer.accepted) throw new Error(`${name} was rejected: ${answer.message}`);
    },

    /** Starts a workflow with the built command, and returns its ID. */
    async start(...args) {
      const { code, json, stderr } = await lab.teardown([...args, '--yes', '--no-wait', '-o', 'json']);
      if (code !== 0) throw new Error(`${args.join(' ')} exited with ${code}\n${stderr}`);
      return json.id;
    },

    firstId: (query) =>
      until(`a workflow with ${query}`, async () => {
        for await (const { workflowId } of lab.temporalClient().workflow.list({ query })) return workflowId;
      }),
  };
}
