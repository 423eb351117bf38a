import { surveyCluster } from '../../../activities/cluster/survey.js';
import { openSight } from '../../../activities/kubernetes/sight.js';
import { ownNamespace } from '../../../clients/kubernetes/identity.js';
import { unique } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import { isNamespace } from '../../../model/kubernetes/kinds.js';
import { compileNameGlob } from '../../../model/config/glob.js';
import { hashOf } from '../../../model/plan/digest.js';
import { selects, summarise, type TargetForm } from './form.js';

/** --whole-cluster NAME: all that would outlive the cluster's destruction, and all that users have put in it. */
export const byWholeCluster: TargetForm = (words, flags) => {
  const { wholeCluster: name, except = [], filename, kustomize, namespace, allNamespaces, helmRelease } = flags;
  if (name === undefined && except.length > 0) throw new UsageError('--except needs --whole-cluster.');
  if (name === undefined) return undefined;
  if (words.length > 0 || [filename, kustomize, selects(flags), namespace, allNamespaces, helmRelease].some(Boolean))
    throw new UsageError('--whole-cluster cannot be combined with other targets, -n or -A.');

  return async ({ kube, config }) => {
    const { context, cluster } = kube.access;
    if (cluster !== name) {
      const actual = cluster === undefined ? 'names no cluster' : `is for the cluster "${cluster}"`;
      throw new UsageError(`--whole-cluster says "${name}", but the context "${context}" ${actual}.`);
    }
    const own = ownNamespace();
    const spared = unique([...except, ...config.guards.protectedNamespaces, ...(own === undefined ? [] : [own])]);
    const survey = await surveyCluster(await openSight(kube), spared);
    const { targets, last, snapshot } = survey;
    const names = snapshot.objects.filter(isNamespace).map((one) => one.name);
    // A misspelt pattern would cost the very namespace that it was to spare.
    const idle = except.find((pattern) => !names.some(compileNameGlob(pattern)));
    if (idle !== undefined) throw new UsageError(`--except "${idle}" matches no namespace.`);
    return {
      label: `cluster ${name}`,
      identity: 'whole-cluster',
      ...summarise(targets),
      kinds: ['cluster'],
      found: targets,
      missing: [],
      unreadable: [],
      warnings: survey.warnings,
      last: last.length > 0 ? last.map(({ uid }) => uid) : undefined,
      survey,
      except: hashOf(unique(except).sort()),
    };
  };
};
