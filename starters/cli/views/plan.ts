import { groupBy } from '../../../model/collections.js';
import { refusalBlockers } from '../../../model/diagnosis/workflow-blockers.js';
import { describe, refOf } from '../../../model/kubernetes/objects.js';
import { planDigest } from '../../../model/plan/digest.js';
import { shortDigest, toPages, type PlannedObject } from '../../../model/plan/plan.js';
import type { Plan } from '../../../model/plan/planner.js';
import { describeWave } from '../../../model/plan/waves.js';
import { countKinds, describeCounts, plural } from '../../../model/text/text.js';
import { indent } from '../output.js';
import { describeUnverified, section } from './blockers.js';

const NAMES_PER_KIND = 5;

function wavesOf(
  plan: Plan,
): { number: number; name: string; reason: string; position: number; objects: PlannedObject[] }[] {
  return [...groupBy(plan.objects, ({ wave }) => wave)].map(([position, objects], index) => ({
    number: index + 1,
    ...describeWave(position),
    position,
    objects,
  }));
}

export function planDocument(plan: Plan, target: string): object {
  const { objects, refusals, warnings, unverified } = plan;
  return {
    target,
    outcome: refusals.length > 0 ? 'refused' : 'planned',
    plan: shortDigest(planDigest(plan.lanes, toPages(objects))),
    total: objects.length,
    counts: countKinds(objects),
    waves: wavesOf(plan).map((wave) => ({
      ...wave,
      objects: wave.objects.map((object) => ({
        ...refOf(object),
        via: object.via,
        ...(plan.leftToNamespace.has(object.uid) && { leftToNamespace: true }),
      })),
    })),
    refusals,
    blockers: refusalBlockers(target, refusals),
    warnings,
    unverified,
  };
}

export function describePlan(plan: Plan, target: string): string[] {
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
  const added = plan.objects.filter(({ via }) => via === 'dependant');
  return [
    waves.length === 0
      ? `Plan for ${target}: nothing to delete`
      : `Plan for ${target}: ${plural(plan.objects.length, 'object')} in ${plural(waves.length, 'wave')}`,
    ...(waves.length > 0 ? ['', ...body] : []),
    ...section('Added by --include-dependants', added.map(describe)),
    ...section('Warnings', plan.warnings),
    ...describeUnverified(plan.unverified),
  ];
}
