import type { HookStatus } from '../../model/helm/release.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import { createGuardCheck } from '../../model/plan/guards.js';
import { attempt, confirmWanted } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { deleteHook, runHook, type HookRun } from './hooks.js';

export interface HelmActivities {
  runHook(run: HookRun, allowUnverified: boolean): Promise<HookStatus>;
  /** Returns the UIDs that are gone or going. */
  deleteHooks(objects: ObjectIdentity[], allowUnverified: boolean): Promise<string[]>;
}

export function createHelmActivities({ kube, temporal, guards }: Dependencies): HelmActivities {
  const judge = createGuardCheck({ ...guards, overrideKeep: false });
  return {
    runHook: (run, allowUnverified) =>
      attempt((signal) =>
        runHook({ kube, signal, judge, allowUnverified, confirm: () => confirmWanted(temporal) }, run),
      ),
    deleteHooks: (objects, allowUnverified) =>
      attempt(async () => {
        const gone: string[] = [];
        // A later hook may need an earlier one, such as its account.
        for (const object of objects.toReversed())
          if (await deleteHook({ kube, judge, allowUnverified }, object)) gone.push(object.uid);
        return gone;
      }),
  };
}
