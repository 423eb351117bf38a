import { createHash } from 'node:crypto';
import type { Lane, Page } from './plan.js';

export function hashOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

export function planDigest(lanes: readonly Lane[], pages: readonly Page[]): string {
  const laneFacts = lanes.map(({ namespace, after }) => [namespace?.uid ?? '', after]);
  const groupFacts = pages
    .flat()
    .map(({ type, namespace = '', lane, wave, via, objects }) => [
      type.group,
      type.plural,
      namespace,
      lane,
      wave,
      via,
      objects,
    ]);
  return hashOf([laneFacts, groupFacts]);
}
