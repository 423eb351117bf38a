import { groupBy } from '../../collections.js';
import { is, isCustom, isWorkload, TYPES } from '../../kubernetes/kinds.js';
import type { LiveObject } from '../../kubernetes/objects.js';
import { isReclaimed } from '../../kubernetes/snapshot.js';
import { cluesForDriver, covers, mentionsAny } from '../../kubernetes/workloads.js';
import type { Edge } from '../edge.js';
import type { Cluster } from '../facts.js';
import { programsOf, type Program } from './controllers.js';

export function reclaims({ planned, snapshot, isPlanned }: Cluster): Edge[] {
  return planned.flatMap((store): Edge[] => {
    const holder = isReclaimed(store) ? snapshot.find(snapshot.holderUidOf(store) ?? '') : undefined;
    return holder && isPlanned(holder)
      ? [{ from: [holder], to: [store], evidence: 'cascade', reason: 'is bound to' }]
      : [];
  });
}

/** Whatever names a CSI driver needs its CSIDriver and its node plugin and, unless it is a pod, its provisioner. */
export function storage(cluster: Cluster): Edge[] {
  const { specs } = cluster.facts;
  const uses = [...specs]
    .filter(([object]) => !isCustom(object) || object.type.group.endsWith('.storage.k8s.io'))
    .flatMap(([object, { drivers }]) => drivers.map((driver) => ({ object, driver })));
  const programs = uses.length > 0 ? programsOf(cluster) : [];
  const provisioners = programs.filter(({ grants }) => grants.some((grant) => covers(grant, TYPES.volume, 'exact')));
  const registered = ({ object }: Program): readonly string[] => specs.get(object)?.pod?.plugins ?? [];
  const plugins = programs.filter(
    (one) => is(one.object, TYPES.daemonSet) && (registered(one).length > 0 || mentionsAny(one.aliases, ['csi'])),
  );

  return [...groupBy(uses, ({ driver }) => driver)].flatMap(([driver, users]): Edge[] => {
    const from = users.map(({ object }) => object);
    const clues = cluesForDriver([driver]);
    function edges(sources: LiveObject[], candidates: Program[], role: string): Edge[] {
      const exact = candidates.filter((one) => registered(one).includes(driver));
      const homes = plugins.filter((one) => registered(one).includes(driver)).map(({ object }) => object.namespace);
      const fitOf = ({ object, aliases }: Program): number => {
        const names = [...aliases, object.namespace ?? ''];
        const isNamed = mentionsAny(names, clues) || mentionsAny(names, ['csi']);
        // Some run the words together, as in "azuredisk".
        return isNamed ? clues.filter((clue) => names.some((name) => name.includes(clue))).length : 0;
      };
      const byName = candidates.filter((one) => fitOf(one) > 0);
      const named = byName.length > 0 ? byName : candidates.filter(({ object }) => homes.includes(object.namespace));
      // One vendor's drivers share some words of their names.
      const best = Math.max(...named.map(fitOf));
      const sure = exact.length > 0 ? exact : named.filter((one) => fitOf(one) === best);
      const possible = sure.length === 0 ? candidates : exact.length === 0 && named.length > sure.length ? named : [];
      const edge = { from: sources, serves: true };
      const objectsOf = (some: Program[]): LiveObject[] => some.map(({ object }) => object);
      const found: Edge[] = [
        { ...edge, to: objectsOf(sure), evidence: 'controller', reason: `needs the ${role}` },
        { ...edge, to: objectsOf(possible), evidence: 'guess', reason: `may need the ${role}` },
      ];
      return found.filter(({ to }) => to.length > 0);
    }
    const objects = cluster.named(driver, undefined).filter(({ type }) => type.kind === 'CSIDriver');
    return [
      { from, to: objects, evidence: 'reference', reason: 'uses' },
      ...edges(from, plugins, 'node plugin'),
      ...edges(
        from.filter((one) => !isWorkload(one)),
        provisioners,
        'provisioner',
      ),
    ];
  });
}
