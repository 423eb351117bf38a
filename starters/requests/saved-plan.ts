import { readFile, writeFile } from 'node:fs/promises';
import { codeOf, fileErrorCause, UsageError } from '../../model/errors.js';
import { parseResourceName, resourceName, type Address } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import { isAskedFor } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import {
  digestOf,
  formatSavedPlan,
  PLAN_HEADER,
  savedFlags,
  savedPlanSchema,
  type SavedPlan,
} from '../../model/plan/saved.js';
import { MAX_FILE_BYTES } from '../../model/text/decode.js';
import { isMapping } from '../../model/yaml/outline.js';
import { parseDocuments } from '../input/documents.js';
import { displayName, readText } from '../input/read-text.js';
import { validate } from '../input/validate.js';
import { clusterIdOf, localClusterId, type Cluster } from './cluster.js';
import type { PlanFlags } from './plan.js';
import type { Targets } from './targets/form.js';
import { joinTargets, parseTargets } from './targets/index.js';
import { checkName, checkNamespace, findNamed } from './targets/names.js';

/** `subject` is the file that `recorded` comes from. */
export async function checkSameCluster(
  { kube }: Cluster,
  flags: { clusterId?: string },
  recorded: string,
  subject: string,
  wayOut = '',
): Promise<Refusal[]> {
  const id = await clusterIdOf(kube, flags.clusterId, true);
  if (recorded === id || recorded === localClusterId(kube)) return [];
  const hint = [id, recorded].some((one) => one.startsWith('local-'))
    ? '. Whoever may not read kube-system has to give its UID with --cluster-id'
    : '';
  const message = `${subject} is for cluster ${recorded}, and the context "${kube.access.context}" leads to ${id}${wayOut}${hint}`;
  return [{ guard: 'other-cluster', message }];
}

export async function savePlan(
  path: string,
  cluster: Cluster,
  given: PlanFlags & { clusterId?: string },
  { label }: Targets,
  plan: Plan,
): Promise<void> {
  const namespace = given.namespace ?? cluster.kube.access.defaultNamespace;
  const helmRelease = given.helmRelease?.map((name) => (name.includes('/') ? name : `${namespace}/${name}`)).sort();
  const set = Object.entries({ ...given, helmRelease }).filter(([key, value]) =>
    key === 'hooks' ? value === false : value,
  );
  const flags = savedFlags.parse(Object.fromEntries(set));
  const releases = helmRelease && (await (await parseTargets([], flags))(cluster));
  const about = { cluster: await clusterIdOf(cluster.kube, given.clusterId, true), target: label, flags };
  const text = formatSavedPlan(plan, about, new Set(releases?.found.map(({ uid }) => uid)));
  const refuse = (cause: string): never => {
    throw new UsageError(`Cannot write the plan to ${path}: ${cause}.`);
  };
  if (Buffer.byteLength(text) > MAX_FILE_BYTES) refuse(`it passes the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`);
  const old = await readFile(path, 'latin1').catch((error: unknown) =>
    codeOf(error) === 'ENOENT' ? '' : refuse(fileErrorCause(error)),
  );
  if (old !== '' && !/^kind: ["']?Plan\b/m.test(old)) refuse('the file exists, and is no saved plan');
  await writeFile(path, text).catch((error: unknown) => refuse(fileErrorCause(error)));
}

/** Undefined for a plan that has been edited. */
export async function readSavedPlan(path: string): Promise<SavedPlan | undefined> {
  const file = displayName(path);
  const [document, extra] = parseDocuments(await readText(path), file);
  const value = document?.value;
  if (!document || !isMapping(value) || value.kind !== PLAN_HEADER.kind)
    throw new UsageError(`${file} is no saved plan. "teardown plan --out FILE" writes one.`);
  if (value.apiVersion !== PLAN_HEADER.apiVersion)
    throw new UsageError(
      `${file} is a plan of version ${String(value.apiVersion)}, and this release reads ${PLAN_HEADER.apiVersion}.`,
    );
  return !extra && value.digest === digestOf(value) ? validate(savedPlanSchema, document, file) : undefined;
}

/** A selector or a manifest stands for the objects that it matched then. A release or a whole cluster is read again. */
async function findSavedTargets(cluster: Cluster, { flags, objects, target, digest }: SavedPlan): Promise<Targets> {
  const { kube, discovery } = cluster;
  // The cluster's ID has been checked, and each kubeconfig has its own name for it.
  if (flags.wholeCluster) return (await parseTargets([], { ...flags, wholeCluster: kube.access.cluster }))(cluster);
  const served = new Map(discovery.types.map(({ type }) => [resourceName(type), type]));
  const addresses = objects.filter(isAskedFor).map(({ resource, namespace, name }): Address => {
    checkNamespace(namespace, 'The saved plan');
    const { plural, group } = parseResourceName(checkName(resource, 'The saved plan'));
    const unserved = { group, version: 'v1', kind: plural, plural, namespaced: !!namespace };
    return { type: served.get(resource) ?? unserved, namespace, name: checkName(name, 'The saved plan') };
  });
  const named = await findNamed(cluster, addresses, target, digest);
  if (!flags.helmRelease) return named;
  const releases = await (await parseTargets([], flags))(cluster);
  if (addresses.length === 0) return releases;
  return { ...joinTargets([named, releases]), label: target };
}

export async function openSavedPlan(
  cluster: Cluster,
  saved: SavedPlan | undefined,
  flags: { clusterId?: string },
): Promise<{ targets: Targets } | { refusals: Refusal[] }> {
  const message = 'The saved plan has been edited, or cut off. Save a new one with "teardown plan --out"';
  if (!saved) return { refusals: [{ guard: 'edited-plan', message }] };
  const refusals = await checkSameCluster(cluster, flags, saved.cluster, 'The saved plan');
  return refusals[0] ? { refusals } : { targets: await findSavedTargets(cluster, saved) };
}
