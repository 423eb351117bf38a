import { readRecord } from '../../../clients/temporal/records.js';
import type { Teardown } from '../../../clients/temporal/teardowns.js';
import { groupOf, type ObjectRef } from '../../../model/kubernetes/objects.js';
import { EXIT_CODES, isOpen } from '../../../model/report/report.js';
import { print, say } from '../output.js';
import { forPeople, type Session } from '../session.js';
import { describeOpenEnd, describeReport } from '../views/report.js';

/** `deployment.apps/web`, as `kubectl -o name` writes it. */
export function kubectlName({ apiVersion, kind, name }: ObjectRef): string {
  return `${[kind.toLowerCase(), groupOf(apiVersion)].filter(Boolean).join('.')}/${name}`;
}

/** Prints the objects that are gone, and the report beside them. Without waiting it prints those that are to go. */
export async function concludeWithNames(session: Session, teardown: Teardown, waited: boolean): Promise<number> {
  const { report } = teardown;
  const { objects, missing } = await readRecord(session.temporal.client, report);
  const named = objects.filter(
    ({ fate }) => fate === 'deleted' || fate === 'replaced' || (fate === 'pending' && !waited),
  );
  await print(undefined, undefined, () => named.map(kubectlName));
  say(...describeReport(forPeople(report, session)), ...missing.map((why) => `warning: ${why}`));
  if (isOpen(report.outcome)) say('', ...describeOpenEnd(report.id, session.isPaused(teardown), session.flags));
  return EXIT_CODES[report.outcome];
}
