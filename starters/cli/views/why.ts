import { unique } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import { findType, type Discovery } from '../../../model/kubernetes/discovery.js';
import { is } from '../../../model/kubernetes/kinds.js';
import { describe, refOf, type LiveObject } from '../../../model/kubernetes/objects.js';
import type { Step } from '../../../model/order/cycles.js';
import { describeStep } from '../../../model/order/warnings.js';
import { chainTo, phraseFor, stepsFrom, type Order } from '../../../model/order/why.js';
import { annotatedWave, waveName } from '../../../model/plan/waves.js';
import { clip, listSome } from '../../../model/text/text.js';
import { section } from './blockers.js';

/** `word` is KIND/NAME or KIND/NAMESPACE/NAME. */
export function findPlanned({ positions }: Order, discovery: Discovery, word: string, preferred?: string): LiveObject {
  const [, kind, namespace, name] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(word) ?? [];
  if (!kind) throw new UsageError(`--why takes KIND/NAME or KIND/NAMESPACE/NAME, and got "${clip(word, 80)}".`);
  const type = findType(discovery, kind);
  const found = [...positions.keys()].filter(
    (one) => is(one, type) && one.name === name && (namespace ?? one.namespace) === one.namespace,
  );
  const object = found.length === 1 ? found[0] : found.find((one) => one.namespace === preferred);
  if (object) return object;
  throw new UsageError(
    found.length === 0
      ? `${describe({ type, namespace, name: name ?? '' })} is not in the plan.`
      : `--why fits ${listSome(found.map(describe), 3)}. Write KIND/NAMESPACE/NAME.`,
  );
}

function numbersOf({ positions }: Order): (object: LiveObject) => number | undefined {
  const waves = unique(positions.values()).sort((a, b) => a - b);
  return (object) => (positions.has(object) ? waves.indexOf(positions.get(object) ?? 0) + 1 : undefined);
}

export function whyDocument(order: Order, object: LiveObject): object {
  const show = ({ from, to, edge: { reason, evidence } }: Step): object => ({
    from: refOf(from),
    to: refOf(to),
    reason,
    evidence,
  });
  const [chain, holdsBack] = [chainTo(order, object).map(show), stepsFrom(order, object).map(show)];
  return { object: refOf(object), wave: numbersOf(order)(object), chain, holdsBack };
}

export function describeWhy(order: Order, object: LiveObject): string[] {
  const numberOf = numbersOf(order);
  const placed = (one: LiveObject): string =>
    `wave ${numberOf(one) ?? ''} (${waveName(order.positions.get(one) ?? 0)})`;
  const chain = chainTo(order, object);
  const first = chain[0]?.from ?? object;
  const line = (step: Step): string => {
    const number = numberOf(step.to);
    return `${describeStep(step)} (${number === undefined ? 'stays' : `wave ${number}`})`;
  };
  const origin = `${describe(first)} goes in ${placed(first)}, with ${phraseFor(order.graph, first)}.`;
  if (chain.length === 0)
    return [
      origin,
      'Nothing that goes earlier needs it.',
      ...section('It goes before', stepsFrom(order, object).map(line)),
    ];
  const cause = annotatedWave(object) === undefined ? '' : ', as its annotation says';
  return [
    `${describe(object)} goes in ${placed(object)}${cause}.`,
    ...section('It goes after this chain', [origin, ...chain.map(line)], Infinity),
    ...section('It goes before', stepsFrom(order, object).map(line)),
  ];
}
