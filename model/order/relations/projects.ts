import { groupBy, unique } from '../../collections.js';
import { hasThirdPartyFinalizer } from '../../kubernetes/finalizers.js';
import { isCustom, projectOf } from '../../kubernetes/kinds.js';
import type { LiveObject } from '../../kubernetes/objects.js';
import { WAVES } from '../../plan/waves.js';
import { isNamedLikeProject, type Classes } from '../defaults.js';
import type { Edge } from '../edge.js';
import type { Cluster } from '../facts.js';
import { nearby } from './controllers.js';

const MAIN_KIND = /Cluster$|^Installation$/;
const GUESS = { evidence: 'guess', anyOf: true } as const;

/** What custom resources may need without naming it: their project's main resource and credentials, and installers. */
export function siblings(cluster: Cluster, classes: Classes): Edge[] {
  const waveOf = (object: LiveObject): number => {
    const name = classes.get(object) ?? 'copies';
    return name === 'copies' ? Infinity : WAVES[name];
  };
  const customs = cluster.planned.filter((one) => isCustom(one) && waveOf(one) <= WAVES.operators);

  const withinProjects = [...groupBy(customs, ({ type }) => projectOf(type)).values()].flatMap((members) => {
    const places = groupBy(members, ({ namespace }) => namespace);
    const named = members.filter(isNamedLikeProject);
    const shared = [...(places.get(undefined) ?? []), ...(named.length === 1 ? named : [])].filter(
      (one) => waveOf(one) > WAVES.resources,
    );
    return [...places].flatMap(([namespace, local]): Edge[] => {
      const reach = namespace === undefined ? shared : unique([...local, ...shared]);
      const before = (wave: number): LiveObject[] => local.filter((one) => waveOf(one) < wave);
      const at = (wave: number): LiveObject[] => reach.filter((one) => waveOf(one) === wave);
      const servers = groupBy([...at(WAVES.hosts), ...at(WAVES.operators)], ({ type }) => type.kind);
      const mains = [...servers].map(([main, to]): Edge => {
        // A CephCluster serves all of its project, and a Kafka its KafkaTopics.
        const isServed = ({ type: { kind } }: LiveObject): boolean =>
          !MAIN_KIND.test(kind) &&
          kind !== main &&
          (MAIN_KIND.test(main) || isNamedLikeProject(to[0]) || kind.startsWith(main));
        return {
          ...GUESS,
          from: before(WAVES.providers).filter(isServed),
          to,
          reason: "may need its project's main resource",
        };
      });
      return [
        ...mains,
        {
          ...GUESS,
          from: before(WAVES.providers),
          to: at(WAVES.providers),
          reason: "may need its project's provider configuration",
        },
        {
          from: before(WAVES.hosts),
          to: at(WAVES.hosts),
          evidence: 'default',
          anyOf: true,
          reason: 'may use workloads of',
        },
      ];
    });
  });

  const installersNear = nearby(
    cluster,
    customs.filter((one) => waveOf(one) === WAVES.operators),
  );
  const held = cluster.planned.filter((one) => hasThirdPartyFinalizer(one) && waveOf(one) < WAVES.operators);
  const installed = [...groupBy(held, ({ namespace }) => namespace)].map(([namespace, from]): Edge => ({
    ...GUESS,
    from,
    to: installersNear(namespace),
    reason: 'may have its controller installed by',
  }));
  return [...withinProjects, ...installed];
}
