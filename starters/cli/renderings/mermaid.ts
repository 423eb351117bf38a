import { groupBy, unique } from '../../../model/collections.js';
import type { LiveObject } from '../../../model/kubernetes/objects.js';
import { holds, isCertain, rankOf, type Edge } from '../../../model/order/edge.js';
import type { Order } from '../../../model/order/why.js';
import { waveName } from '../../../model/plan/waves.js';
import { clip, plural, printable } from '../../../model/text/text.js';

// What a reader can take in, which is far below Mermaid's own limits of 500 edges and 50,000 characters.
const MOST_FRAMES = 10;
const MOST_BOXES = 24;
const MOST_IN_FRAME = 4;
const MOST_ARROWS = 14;
const MOST_INTO_BOX = 2;
const LABEL_LENGTH = 40;

/** Mermaid reads Markdown and HTML in a label, but not in a numeric entity. */
function escape(line: string): string {
  // It looks for formulas and icons once entities are decoded, so a space of no width breaks those up.
  return clip(printable(line), LABEL_LENGTH)
    .replace(/\$(?=\$)|:(?=fa-)/g, '$&\u200b')
    .replace(/[^A-Za-z\d ,/]/gu, (character) => `#${character.codePointAt(0) ?? 0};`);
}

function label(...lines: string[]): string {
  return `"${lines.map(escape).join('<br>')}"`;
}

function describeBox(objects: readonly LiveObject[]): string[] {
  const kinds = unique(objects.map(({ type }) => type.kind));
  const [kind = ''] = kinds;
  const [only, another] = objects;
  if (only && !another) return [kind, only.name];
  const homes = unique(objects.flatMap(({ namespace }) => namespace ?? []));
  return [
    kinds.length === 1
      ? plural(objects.length, kind)
      : `${plural(objects.length, 'object')} of ${kinds.length} other kinds`,
    ...(homes.length > 1 ? [`in ${plural(homes.length, 'namespace')}`] : []),
  ];
}

/** A frame for each wave. Where there are too many, neighbours share one. */
function framesOf({ positions }: Order): { title: string; objects: LiveObject[] }[] {
  const waves = [...groupBy(positions.keys(), (object) => positions.get(object) ?? 0)].sort(([a], [b]) => a - b);
  const size = Math.ceil(waves.length / MOST_FRAMES);
  return [...groupBy(waves.entries(), ([index]) => Math.floor(index / size)).values()].map((members) => {
    const [[first, [position]]] = members;
    const title =
      members.length > 1
        ? `Waves ${first + 1} to ${first + members.length}`
        : `Wave ${first + 1}: ${waveName(position)}`;
    return { title, objects: members.flatMap(([, [, objects]]) => objects) };
  });
}

interface Arrow {
  from: string;
  to: string;
  /** The first of the edges that it stands for. */
  edge: Edge;
  objects: number;
}

/** What is certain comes first, and then what concerns the most objects. */
function arrowsBetween(edges: readonly Edge[], boxOf: ReadonlyMap<LiveObject, string>): Arrow[] {
  const arrows = new Map<string, Arrow>();
  for (const edge of edges) {
    const targets = unique(edge.to.map((one) => boxOf.get(one)));
    for (const [from, members] of groupBy(edge.from, (one) => boxOf.get(one))) {
      for (const to of targets) {
        if (from === undefined || to === undefined || from === to) continue;
        const arrow = arrows.get(`${from} ${to}`) ?? { from, to, edge, objects: 0 };
        arrow.objects += members.length;
        arrows.set(`${from} ${to}`, arrow);
      }
    }
  }
  return [...arrows.values()].sort(
    (a, b) => Number(isCertain(b.edge)) - Number(isCertain(a.edge)) || b.objects - a.objects,
  );
}

/** The graph with a box for each kind in each wave, whatever the number of objects and namespaces. */
export function renderMermaid(order: Order): { lines: string[]; hiddenArrows: number } {
  const edges = order.graph.edges.filter(holds).sort((a, b) => rankOf(b.evidence) - rankOf(a.evidence));
  const linked = new Set(edges.flatMap(({ from, to }) => [...from, ...to]));
  const weightOf = (objects: LiveObject[]): number =>
    objects.length + (objects.some((one) => linked.has(one)) ? 1e9 : 0);
  const frames = framesOf(order).map(({ title, objects }) => {
    const kinds = [...groupBy(objects, ({ type }) => type.kind).values()];
    return { title, kinds: kinds.sort((a, b) => weightOf(b) - weightOf(a)) };
  });
  let most = MOST_IN_FRAME;
  while (frames.reduce((sum, { kinds }) => sum + Math.min(kinds.length, most), 0) > MOST_BOXES) most--;

  const lines = ['flowchart TB'];
  const boxOf = new Map<LiveObject, string>();
  for (const [frame, { title, kinds }] of frames.entries()) {
    const boxes = kinds.length > most ? [...kinds.slice(0, most - 1), kinds.slice(most - 1).flat()] : kinds;
    lines.push(`  subgraph w${frame}[${label(title)}]`);
    for (const [index, objects] of boxes.entries()) {
      lines.push(`    b${frame}_${index}[${label(...describeBox(objects))}]`);
      for (const object of objects) boxOf.set(object, `b${frame}_${index}`);
    }
    lines.push('  end');
    if (frame > 0) lines.push(`  b${frame - 1}_0 ~~~ b${frame}_0`);
  }

  const arrows = arrowsBetween(edges, boxOf);
  const shown: Arrow[] = [];
  for (const arrow of arrows) {
    if (shown.length < MOST_ARROWS && shown.filter(({ to }) => to === arrow.to).length < MOST_INTO_BOX)
      shown.push(arrow);
  }
  for (const { from, to, edge } of shown)
    lines.push(`  ${from} ${isCertain(edge) ? '-->' : '-.->'}|${label(edge.reason)}| ${to}`);
  return { lines, hiddenArrows: arrows.length - shown.length };
}
