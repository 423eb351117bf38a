import { startTeardown } from '../clients/temporal/start.js';
import { groupBy } from '../model/collections.js';
import { clusterQueue } from '../model/execution/ids.js';
import { leftoverOf } from '../model/impact/remnants.js';
import { refOf } from '../model/kubernetes/objects.js';
import { waveName } from '../model/plan/waves.js';
import { openAccess, type Access } from './access.js';
import { checkClusterQueue, draftTeardown, earlyEnd, findOpenId, type Draft } from './draft.js';
import { handleOf } from './handle.js';
import type { ConnectOptions, TeardownClient, TeardownHandle } from './types.js';

async function start(access: Access, draft: Draft): Promise<TeardownHandle> {
  const { client, clusterId } = access;
  const { id, plan, terms } = draft;
  const open = await findOpenId(access, draft);
  if (open !== undefined) return handleOf(access, open);
  const ended = earlyEnd(draft);
  if (ended) return handleOf(access, id, ended);
  await checkClusterQueue(access);
  await startTeardown(client, { id, taskQueue: clusterQueue(clusterId) }, plan, terms);
  return handleOf(access, id);
}

/** Plans with the caller's credentials, and hands the work to the cluster's `teardown worker`. */
export async function createTeardownClient(options: ConnectOptions): Promise<TeardownClient> {
  const access = await openAccess(options);
  return {
    async plan(request) {
      const draft = await draftTeardown(access, request, false);
      const { objects, impact, remnants, refusals, warnings, unverified, stays = [] } = draft.plan;
      const hooks = (draft.plan.hooks ?? []).map(({ event, object: { type, ...name } }) => ({
        event,
        kind: type.kind,
        ...name,
      }));
      const waves = [...groupBy(objects, ({ wave }) => wave)].map(([position, members]) => ({
        name: waveName(position),
        objects: members.map(refOf),
      }));
      // Copies, so that nothing done to what is shown changes what runs.
      const shown = structuredClone({
        impact,
        hooks,
        stays,
        leftovers: remnants.map(leftoverOf),
        refusals,
        warnings,
        unverified,
      });
      return { id: draft.id, waves, ...shown, start: () => start(access, draft) };
    },
    get: (id) => handleOf(access, id),
    close() {
      access.cluster.kube.access.close();
    },
  };
}
