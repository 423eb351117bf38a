import { callerMay } from '../../clients/kubernetes/access-review.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { createObject } from '../../clients/kubernetes/write.js';
import { groupBy, unique, uniqueBy } from '../../model/collections.js';
import { UsageError } from '../../model/errors.js';
import type { HelmManifest } from '../../model/helm/record.js';
import { releaseKey, releaseStoredIn, type Hook, type ReleaseName } from '../../model/helm/release.js';
import { classify, isWaiting } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { describe, resourceName } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import type { Plan } from '../../model/plan/planner.js';
import { listSome, shellCommand } from '../../model/text/text.js';
import { valueAt } from '../../model/yaml/outline.js';
import type { Cluster } from './cluster.js';
import { hooksOf, readRevisions } from './targets/helm.js';

type Confirmed = readonly [Hook, HelmManifest];

const MOST_READ = 20;

/** RBAC lets nobody grant what they do not hold, and only a dry run asks about that. */
async function mayGrant(kube: Kube, [{ object }, manifest]: Confirmed, all: readonly Confirmed[]): Promise<boolean> {
  const body = { ...manifest, metadata: { ...manifest.metadata, namespace: object.namespace } };
  try {
    await createObject(kube, object, body, { dryRun: true });
    return true;
  } catch (error) {
    const failure = classify(error);
    if (failure.class === 'transient' || failure.class === 'throttled') throw error;
    // A role that another hook creates does not exist yet, and has a dry run of its own.
    const [kind, name] = ['kind', 'name'].map((key) => valueAt(manifest, ['roleRef', key]));
    const isHooked = all.some(
      ([{ object: role }]) =>
        role.type.kind === kind && role.name === name && (role.namespace ?? object.namespace) === object.namespace,
    );
    return isWaiting(error, 'conflict') || (failure.class === 'done' && isHooked);
  }
}

/** The worker creates and deletes a hook's object with its own rights, so the caller must have them too. */
export async function checkHookRights(kube: Kube, hooks: readonly Confirmed[]): Promise<Refusal[]> {
  const refusals: Refusal[] = [];
  for (const confirmed of hooks) {
    const [{ event, object }] = confirmed;
    const { type, namespace, name } = object;
    const isAllowed =
      (await callerMay(kube, { verb: 'create', type, namespace })) &&
      (await callerMay(kube, { verb: 'delete', type, namespace, name })) &&
      (type.group !== TYPES.role.group || (await mayGrant(kube, confirmed, hooks)));
    const message = `You may not create and delete ${resourceName(type)} such as the ${event} hook ${describe(object)} (--no-hooks skips the hooks)`;
    if (!isAllowed) refusals.push({ guard: 'caller-forbidden', message });
  }
  return refusals;
}

async function describeRelease(cluster: Cluster, release: ReleaseName, mayRead: boolean): Promise<string> {
  try {
    const [latest] = mayRead ? (await readRevisions(cluster, release)).revisions : [];
    const hooks =
      latest &&
      hooksOf(cluster, release, latest).map(([{ event, object }]) => `${event} ${object.type.kind} ${object.name}`);
    if (hooks)
      return hooks[0] ? `${release.name} (whose hooks will not run: ${listSome(unique(hooks), 5)})` : release.name;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
  }
  return `${release.name} (whose hooks, if it has any, will not run)`;
}

/** Names the releases that go with a namespace and not as Helm would remove them. */
export async function warnOfReleases(cluster: Cluster, { order, lanes, last }: Plan): Promise<string[]> {
  const [whole, included] = [new Set(lanes.map(({ namespace }) => namespace?.name)), new Set(last)];
  const records = [...order.positions.keys()].filter(
    ({ uid, namespace }) => whole.has(namespace) && !included.has(uid),
  );
  const releases = uniqueBy(
    records.flatMap((object) => releaseStoredIn(object) ?? []),
    releaseKey,
  );
  const warnings = [...groupBy(releases, ({ namespace }) => namespace)].map(async ([namespace, some]) => {
    const names = await Promise.all(
      some.map((one) => describeRelease(cluster, one, releases.indexOf(one) < MOST_READ)),
    );
    const flags = some.flatMap(({ name }) => ['--helm-release', name]);
    const command = shellCommand(['teardown', 'delete', `namespace/${namespace}`, ...flags, '-n', namespace]);
    return `Namespace ${namespace} holds the Helm release${some[1] ? 's' : ''} ${names.join(', ')}. To include hooks and objects elsewhere: ${command}`;
  });
  return Promise.all(warnings);
}
