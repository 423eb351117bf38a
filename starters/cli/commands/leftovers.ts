import { findLeftovers } from '../../../activities/cluster/leftovers.js';
import { readCluster } from '../../../activities/cluster/survey.js';
import { createInspector } from '../../../activities/kubernetes/diagnosis/inspector.js';
import { createRememberingReader } from '../../../activities/kubernetes/memory.js';
import { describeReadFailures } from '../../../model/kubernetes/failures.js';
import { describe } from '../../../model/kubernetes/objects.js';
import { plural, shellCommand } from '../../../model/text/text.js';
import { clusterFlags, openCluster, ownFlags, readConfig } from '../../requests/cluster.js';
import type { CommonFlags } from '../options.js';
import { asInvoked, indent, print } from '../output.js';
import { describeUnverified } from '../views/blockers.js';

const FOUND = 2;

export async function run(_words: string[], flags: CommonFlags): Promise<number> {
  const { kube, discovery, config } = await openCluster(flags, await readConfig(flags));
  const snapshot = await readCluster({ reader: createRememberingReader(kube), discovery }, true);
  const inspector = { ...createInspector(kube, discovery, config.controllers), inWorker: false };
  const same = ([program]: readonly string[]): string[] => (program === 'teardown' ? ownFlags : clusterFlags)(flags);
  const leftovers = (await findLeftovers(inspector, snapshot)).map((one) => ({
    ...one,
    remove: asInvoked(shellCommand([...one.remove, ...same(one.remove)])),
  }));
  const unverified = describeReadFailures([...snapshot.readFailures, ...inspector.readFailures]);
  const nothing = unverified.length > 0 ? 'No leftover was found in what could be read.' : 'No leftover was found.';
  await print(flags.output, { leftovers, unverified }, () => [
    leftovers.length > 0 ? plural(leftovers.length, 'leftover') : nothing,
    ...leftovers.flatMap(({ reason, object, evidence, remove }) => [
      '',
      `${reason}: ${describe(object)}`,
      ...indent([...evidence.map((line) => `- ${line}`), `To remove it: ${remove}`]),
    ]),
    ...describeUnverified(unverified),
  ]);
  return leftovers.length > 0 ? FOUND : 0;
}
