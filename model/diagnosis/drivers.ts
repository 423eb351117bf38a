import { groupBy } from '../collections.js';
import { is, TYPES } from '../kubernetes/kinds.js';
import { describe, refOf } from '../kubernetes/objects.js';
import {
  accountKey,
  cluesForDriver,
  covers,
  mentionsAny,
  type Controllers,
  type Workload,
} from '../kubernetes/workloads.js';
import { listSome } from '../text/text.js';
import { describeHealth, type Attribution } from './attribution.js';

export type DriverRole = 'provisioner' | 'attacher';

/** The workload that deletes or detaches a driver's disks: it may write volumes, and is named after the driver. */
export function attributeDriver(
  driver: string | undefined,
  role: DriverRole,
  { workloads, grants }: Controllers,
  complete: boolean,
): Attribution {
  const unknown = (why: string): Attribution => ({
    guess: { state: 'unknown', confidence: 'unknown' },
    evidence: [why],
  });
  if (driver === undefined) return unknown('No driver or provisioner is recorded for the disk');
  if (driver.startsWith('kubernetes.io/'))
    return { guess: { state: 'unknown', confidence: 'certain', name: 'Kubernetes' }, evidence: [] };

  const rights = groupBy(grants, ({ account }) => accountKey(account));
  const writers = workloads.filter(({ namespace, serviceAccount: name }) =>
    rights.get(accountKey({ namespace, name }))?.some((grant) => covers(grant, TYPES.volume, 'exact')),
  );
  const clues = cluesForDriver(driver.split('/'));
  const fitting = ({ aliases, namespace = '' }: Workload): string[] =>
    clues.filter((clue) => mentionsAny([...aliases, namespace], [clue]));
  // A driver's sidecars and its node plugin may share one account.
  const weigh = (one: Workload): number =>
    4 * fitting(one).length + 2 * Number(mentionsAny(one.aliases, [role])) + Number(!is(one, TYPES.daemonSet));
  const [workload] = writers.filter((one) => fitting(one).length > 0).sort((a, b) => weigh(b) - weigh(a));
  if (workload) {
    const state = workload.terminating ? 'gone' : workload.ready === 0 ? 'failing' : 'running';
    // One vendor's drivers share the later words of their names.
    const confidence = fitting(workload)[0] === clues[0] ? 'likely' : 'possible';
    return {
      guess: { state, confidence, name: describe(workload), workload: refOf(workload) },
      workload,
      evidence: [`${describe(workload)} may write volumes, and its name fits ${driver}`, describeHealth(workload)],
    };
  }
  if (!complete) return unknown('Not all workloads and their rights could be read');
  if (writers.length > 0)
    return unknown(`These may write volumes, but no name fits ${driver}: ${listSome(writers.map(describe), 3)}`);
  return {
    guess: { state: 'gone', confidence: 'possible', name: driver },
    evidence: [
      'No Deployment, StatefulSet or DaemonSet may write volumes. One that runs outside the cluster would not show',
    ],
  };
}
