import { NEEDS, WAVE } from '../kubernetes/markers.js';
import { describe } from '../kubernetes/objects.js';
import { annotatedWave } from '../plan/waves.js';
import { clip, listSome } from '../text/text.js';
import type { Step } from './cycles.js';
import { isNeed } from './edge.js';
import type { Cluster } from './facts.js';
import { statedNeedsOf } from './needs.js';
import { findStated } from './relations/statements.js';
import type { Order } from './why.js';

const LONGEST_PATH = 8;

export function describeStep({ from, to, edge }: Step): string {
  return `${describe(from)} ${edge.reason} ${describe(to)}`;
}

function describeCycle(cycle: readonly Step[]): string {
  const names = cycle.map(({ from }) => describe(from));
  const path = names.length > LONGEST_PATH ? [...names.slice(0, LONGEST_PATH - 2), '…', ...names.slice(-1)] : names;
  const lost = cycle.slice(-1).map(describeStep).join();
  return `A cycle: ${[...path, names[0]].join(' → ')}. The order ignores its weakest edge: ${lost}.`;
}

/** Where the order cannot do, or does not know, what the objects say. */
export function orderWarnings(cluster: Cluster, { graph, positions }: Order): string[] {
  const overruled = graph.edges.filter(isNeed).flatMap((edge) =>
    edge.to.flatMap((to) => {
      const wave = annotatedWave(to);
      const from = wave === undefined ? undefined : edge.from.find((one) => (positions.get(one) ?? wave) > wave);
      return from ? [describeStep({ from, to, edge })] : [];
    }),
  );
  const dangling = cluster.planned.flatMap((source) => {
    const { needs, malformed } = statedNeedsOf(source);
    return [
      ...needs.filter((need) => findStated(cluster, source, need).length === 0),
      ...malformed.filter(({ annotation }) => annotation !== NEEDS),
    ].map(({ text }) => `"${clip(text, 80)}" on ${describe(source)}`);
  });
  return [
    ...graph.cycles.map(describeCycle),
    ...(overruled.length > 0 ? [`${WAVE} puts objects ahead of what needs them: ${listSome(overruled, 3)}.`] : []),
    ...(dangling.length > 0
      ? [`These needs name nothing in the plan, and order nothing: ${listSome(dangling, 3)}.`]
      : []),
  ];
}
