import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { summariseHistory } from './history.js';

async function readRun(client, { workflowId: id, runId, type, status }) {
  const readAt = Date.now();
  const { events } = await client.workflow.getHandle(id, runId).fetchHistory();
  return { id, type, status: status.name, ...summariseHistory(events, readAt) };
}

export async function listRuns(lab, query) {
  const listed = [];
  for await (const run of lab.temporalClient().workflow.list({ query })) listed.push(run);
  return listed;
}

/** All that the checker gets. Nothing that the product says is in it, except as a claim to be checked. */
export async function collectEvidence({ lab, ledger, aws, commands, facts, endedRuns }) {
  const client = lab.temporalClient();
  const runs = await pLimit(4).map(await listRuns(lab), async (listed) => {
    const run = endedRuns.get(listed.runId) ?? (await readRun(client, listed));
    if (run.status === 'COMPLETED') endedRuns.set(listed.runId, run);
    return run;
  });
  await ledger.catchUp();
  const changes = [...ledger.changes];
  const read = (file, encoding) => readFileSync(join(lab.dir, file), encoding);
  const accounts = await pLimit(4).map(facts.accounts, async (account) => ({
    ...account,
    remaining: await account.principals(),
  }));
  return {
    ...facts,
    changes,
    outages: facts.outages.map((outage) => ({ to: Date.now(), ...outage })),
    collectedAt: Date.now(),
    killedCommands: commands.killed,
    audit: readAudit(read('audit.log', 'utf8')),
    runs: runs.sort((a, b) => a.startedAt - b.startedAt),
    accounts,
    awsCalls: aws.requests,
    secrets: [...facts.secrets, ...aws.sessionSecrets(), ...accounts.map(({ id }) => id)],
    texts: [
      ...runs.map(({ id, text }) => ({ name: `the history of ${id}`, text })),
      ...commands.logs.map(({ name, read }) => ({ name: `the output of ${name}`, text: read() })),
      // Memos, search attributes, Schedules and heartbeats are not all in histories.
      ...readdirSync(lab.dir)
        .filter((file) => file.startsWith('temporal.db'))
        .map((file) => ({ name: file, text: read(file, 'latin1') })),
      { name: 'a Kubernetes Event', text: JSON.stringify(changes.filter(({ after }) => after?.kind === 'Event')) },
    ],
  };
}

/** A killed API server may leave half a line, which its successor's first event then continues. */
export function readAudit(text) {
  return text
    .split(/(?=\{"kind":"Event","apiVersion":"audit\.k8s\.io\/v1")/)
    .flatMap((entry) => (entry.endsWith('\n') ? [JSON.parse(entry)] : []));
}
