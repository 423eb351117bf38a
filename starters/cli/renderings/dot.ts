import { groupBy } from '../../../model/collections.js';
import { describe, type LiveObject } from '../../../model/kubernetes/objects.js';
import { isCertain } from '../../../model/order/edge.js';
import type { Plan } from '../../../model/plan/planner.js';
import { waveName } from '../../../model/plan/waves.js';
import { printable } from '../../../model/text/text.js';

/** Graphviz reads entities and backslash escapes inside a string. */
function quoted(...lines: string[]): string {
  return `"${lines.map((line) => printable(line).replaceAll('&', '&amp;').replace(/["\\]/g, '\\$&')).join('\\n')}"`;
}

/** Every object in its wave, with an arrow to each that has to outlive it. */
export function renderDot({ order: { graph, positions }, refusals }: Plan, target: string): string[] {
  const ids = new Map<LiveObject, string>();
  const lines = [
    'digraph plan {',
    `  graph [label=${quoted(`${refusals.length > 0 ? 'Refused plan' : 'Plan'} for ${target}`)}, labelloc=t, rankdir=LR, newrank=true, fontname=Helvetica];`,
    '  node [shape=box, fontname=Helvetica, fontsize=11];',
    '  edge [fontname=Helvetica, fontsize=9];',
  ];
  function declare(object: LiveObject, attributes: string): string {
    const id = `n${ids.size}`;
    ids.set(object, id);
    lines.push(`    ${id} [${attributes}];`);
    return id;
  }

  const waves = [...groupBy(positions.keys(), (object) => positions.get(object) ?? 0)].sort(([a], [b]) => a - b);
  for (const [index, [position, objects]] of waves.entries()) {
    lines.push(`  subgraph cluster_${index + 1} {`, `    label=${quoted(`${index + 1}. ${waveName(position)}`)};`);
    // An unseen point before each wave keeps the waves from left to right.
    lines.push(`    w${index} [shape=point, style=invis];`);
    for (const object of objects) {
      const id = declare(object, `label=${quoted(...describe(object).split(/(?<=^\S+) /))}`);
      lines.push(`    w${index} -> ${id} [style=invis];`);
    }
    lines.push('  }');
    const last = waves[index - 1]?.[1] ?? [];
    for (const object of last) lines.push(`  ${ids.get(object) ?? ''} -> w${index} [style=invis, weight=0];`);
  }

  const idOf = (object: LiveObject): string =>
    ids.get(object) ?? declare(object, `label=${quoted(describe(object), 'stays')}, style=dashed`);
  for (const [index, edge] of graph.edges.entries()) {
    if (edge.evidence === 'namespace') continue;
    const [from, to] = [edge.from.map(idOf).join(' '), edge.to.map(idOf).join(' ')];
    const style = isCertain(edge) ? 'solid' : 'dashed';
    const label = `label=${quoted(edge.reason)}`;
    if (edge.from.length === 1 || edge.to.length === 1)
      lines.push(`  {${from}} -> {${to}} [${label}, style=${style}];`);
    else {
      // An arrow for each pair would grow with the square of the plan.
      lines.push(
        `  e${index} [${label}, shape=plaintext, fontsize=9];`,
        `  {${from}} -> e${index} [style=${style}, arrowhead=none];`,
        `  e${index} -> {${to}} [style=${style}];`,
      );
    }
  }
  return [...lines, '}'];
}
