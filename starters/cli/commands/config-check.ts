import pLimit from 'p-limit';
import { CONCURRENCY } from '../../../activities/kubernetes/batch.js';
import { callerMay } from '../../../clients/kubernetes/access-review.js';
import { uniqueBy } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import { storedTypes, unknownKind } from '../../../model/kubernetes/discovery.js';
import { TYPES } from '../../../model/kubernetes/kinds.js';
import { resourceName } from '../../../model/kubernetes/objects.js';
import { installedType } from '../../../model/rules/installed.js';
import { EVERY_KIND, neededRights, type Right } from '../../../model/rules/rights.js';
import { plural } from '../../../model/text/text.js';
import { configPath, openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import type { CommonFlags } from '../options.js';
import { print } from '../output.js';
import { section } from '../views/blockers.js';

interface Missing {
  neededBy: string;
  verb: string;
  resource: string;
  namespace?: string;
}

async function checkRights(
  { kube, discovery }: Cluster,
  rights: Right[],
): Promise<{ missing: Missing[]; warnings: string[] }> {
  const warnings = new Set<string>();
  const needs = rights.flatMap(({ kind, verbs, name, subresource, namespaces, neededBy }) => {
    const every = storedTypes(discovery).filter(({ namespaced, group }) =>
      kind === EVERY_KIND ? namespaced || !namespaces : kind === `${EVERY_KIND}.${group}`,
    );
    const types = kind.startsWith(EVERY_KIND) ? every : [installedType(discovery, kind) ?? []].flat();
    if (types.length === 0)
      warnings.add(`${neededBy}: ${unknownKind(discovery, kind).message} Permissions for it were not checked.`);
    return types.flatMap((type) => {
      const places = (type.namespaced ? namespaces : undefined) ?? [undefined];
      return places.flatMap((namespace) =>
        verbs.map((verb) => ({ neededBy, verb, type, name, subresource, namespace })),
      );
    });
  });
  const questions = uniqueBy(needs, (need) => JSON.stringify(need));
  const answers = await pLimit(CONCURRENCY).map(questions, (question) => callerMay(kube, question));
  const missing = questions
    .filter((_, index) => !answers[index])
    .map(({ type, subresource, ...rest }) => ({
      ...rest,
      resource: [resourceName(type), subresource].filter(Boolean).join('/'),
    }));
  if (!(await callerMay(kube, { verb: 'get', type: TYPES.namespace, name: 'kube-system' })))
    warnings.add('Without get on the namespace kube-system, the worker and the watcher need --cluster-id.');
  return { missing, warnings: [...warnings] };
}

export async function run([file]: string[], flags: CommonFlags & { offline?: boolean }): Promise<number> {
  const path = file ?? configPath(flags);
  if (!path) throw new UsageError('Name the config: teardown config check FILE, or set TEARDOWN_CONFIG.');
  const config = await readConfig({ config: path });
  const { missing, warnings } = flags.offline
    ? { missing: [], warnings: [] }
    : await checkRights(await openCluster(flags, config), neededRights(config));
  const { rules, adopt, expire } = config;
  const document = {
    ok: missing.length === 0,
    permissionsChecked: !flags.offline,
    missing,
    warnings,
    rules: rules.map(({ name }) => name),
  };
  const prunes = config.prune.length > 0 ? `, ${config.prune.length} to prune` : '';
  await print(flags.output, document, () => [
    `${path} is valid: ${plural(rules.length, 'rule')}, ${adopt.length} to adopt, ${expire.length} to expire${prunes}.`,
    ...(flags.offline
      ? ['Kinds and permissions were not checked.']
      : missing.length === 0
        ? ['No permission is missing.']
        : []),
    ...section('Warnings', warnings, Infinity),
    ...section(
      'Missing permissions',
      missing.map(
        ({ neededBy, verb, resource, namespace }) =>
          `${neededBy}: ${verb} ${resource}${namespace ? ` in namespace ${namespace}` : ''}`,
      ),
      Infinity,
    ),
  ]);
  return missing.length > 0 ? 1 : 0;
}
