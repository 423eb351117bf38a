import { isApplier } from '../../../model/cluster/selection.js';
import { groupBy, unique } from '../../../model/collections.js';
import { refusalBlockers } from '../../../model/diagnosis/workflow-blockers.js';
import type { HookEvent } from '../../../model/helm/release.js';
import { leftoverOf } from '../../../model/impact/remnants.js';
import { describe, refOf } from '../../../model/kubernetes/objects.js';
import { captionsOf } from '../../../model/order/why.js';
import { planDigest } from '../../../model/plan/digest.js';
import { shortDigest, toPages, type PlannedObject } from '../../../model/plan/plan.js';
import type { Plan } from '../../../model/plan/planner.js';
import { waveName } from '../../../model/plan/waves.js';
import type { Leftover } from '../../../model/report/report.js';
import { formatDuration } from '../../../model/text/duration.js';
import { countKinds, describeCounts, plural, shellCommand } from '../../../model/text/text.js';
import { indent } from '../output.js';
import { describeLeftover, describeUnverified, section } from './blockers.js';
import { describeImpact } from './impact.js';

const NAMES_PER_KIND = 5;

function wavesOf(
  plan: Plan,
): { number: number; name: string; reason: string; position: number; objects: PlannedObject[] }[] {
  const captions = captionsOf(plan.order);
  return [...groupBy(plan.objects, ({ wave }) => wave)].map(([position, objects], index) => ({
    number: index + 1,
    name: waveName(position),
    reason: captions.get(position) ?? '',
    position,
    objects,
  }));
}

/** `flags` make each command reach the same cluster. */
function leftoversOf({ remnants }: Plan, flags: readonly string[]): Leftover[] {
  return remnants
    .map(leftoverOf)
    .map((one) => ({ ...one, remove: `${one.remove ?? ''} ${shellCommand(flags)}`.trim() }));
}

export function planDocument(plan: Plan, target: string, flags: readonly string[] = []): object {
  const { objects, refusals, warnings, unverified } = plan;
  return {
    target,
    outcome: refusals.length > 0 ? 'refused' : 'planned',
    plan: shortDigest(planDigest(plan.lanes, toPages(objects))),
    total: objects.length,
    counts: countKinds(objects),
    impact: plan.impact,
    waves: wavesOf(plan).map((wave) => ({
      ...wave,
      objects: wave.objects.map((object) => ({
        ...refOf(object),
        via: object.via,
        ...(plan.leftToNamespace.has(object.uid) && { leftToNamespace: true }),
      })),
    })),
    edges: plan.order.graph.edges
      .filter(({ evidence }) => evidence !== 'namespace')
      .map(({ from, to, reason, evidence }) => ({ from: from.map(refOf), to: to.map(refOf), reason, evidence })),
    hooks: plan.hooks?.map(({ event, release, object: { type, ...name }, weight, policies }) => ({
      event,
      release,
      kind: type.kind,
      ...name,
      weight,
      policies,
    })),
    stays: plan.stays,
    cloud: plan.drain?.cloud,
    leftovers: leftoversOf(plan, flags),
    refusals,
    blockers: refusalBlockers(target, refusals),
    warnings,
    unverified,
  };
}

export function describePlan(plan: Plan, target: string, flags: readonly string[] = []): string[] {
  const waves = wavesOf(plan);
  const oneNamespace = new Set(plan.objects.flatMap(({ namespace }) => namespace ?? [])).size <= 1;
  const describeKinds = (objects: PlannedObject[]): string[] =>
    [...groupBy(objects, ({ type }) => type.kind)].map(([kind, members]) => {
      const names = members
        .slice(0, NAMES_PER_KIND)
        .map(({ namespace, name }) => (namespace && !oneNamespace ? `${namespace}/${name}` : name));
      return `${plural(members.length, kind)}: ${names.join(', ')}${members.length > names.length ? ', …' : ''}`;
    });
  const body = waves.flatMap(({ number, name, reason, objects }) => {
    const left = objects.filter(({ uid }) => plan.leftToNamespace.has(uid));
    const ours = objects.filter(({ uid }) => !plan.leftToNamespace.has(uid));
    const tail = left.length > 0 ? [`left to the namespace controller: ${describeCounts(countKinds(left), 8)}`] : [];
    return [`${number}. ${name}: ${reason}`, ...indent([...describeKinds(ours), ...tail], 5)];
  });
  const hooksOn = (event: HookEvent): string[] =>
    (plan.hooks ?? [])
      .filter((hook) => hook.event === event)
      .map(
        ({ object, release, weight, policies }) =>
          `${describe(object)} (release ${release}, weight ${weight}, ${unique(policies).join(', ')})`,
      );
  const added = plan.objects.filter(({ via }) => via === 'dependant');
  return [
    waves.length === 0
      ? `Plan for ${target}: nothing to delete`
      : `Plan for ${target}: ${plural(plan.objects.length, 'object')} in ${plural(waves.length, 'wave')}`,
    ...describeImpact(plan.impact),
    ...section('First runs the pre-delete hooks', hooksOn('pre-delete'), Infinity),
    ...section(
      'First suspends, so that they neither apply nor delete anything',
      plan.drain ? plan.objects.filter(isApplier).map(describe) : [],
    ),
    ...(waves.length > 0 ? ['', ...body] : []),
    ...section('Runs the post-delete hooks, before the records go', hooksOn('post-delete'), Infinity),
    ...(plan.drain?.dnsCycleMs
      ? ['', `Waits ${formatDuration(plan.drain.dnsCycleMs)} for external-dns, before any node pool goes.`]
      : []),
    ...section(
      'Stays',
      (plan.stays ?? []).map(({ object, why }) => `${describe(object)}: ${why}`),
      60,
    ),
    ...section(
      plan.drain ? 'Added, since they depend on what goes' : 'Added by --include-dependants',
      added.map(describe),
    ),
    ...section('Stays, and existed only for what goes', leftoversOf(plan, flags).map(describeLeftover)),
    ...section('Warnings', plan.warnings),
    ...describeUnverified(plan.unverified),
  ];
}
