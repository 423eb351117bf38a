import type { Entry, ObjectRecord } from '../../../model/record/entries.js';
import { table } from '../output.js';

function noteOn({ why, via, decisions = [] }: Entry): string {
  const decided = decisions.map(({ action, finalizer, by }) => [action, finalizer, 'by', by].filter(Boolean).join(' '));
  return [via === 'arrival' && 'arrived after planning', why, ...decided].filter(Boolean).join('; ');
}

export function describeObjects({ objects }: ObjectRecord): string[] {
  if (objects.length === 0) return ['No objects.'];
  const rows = objects.map((entry) => {
    const { fate, wave, kind, namespace = '-', name, uid } = entry;
    return [fate, String(wave ?? '-'), kind, namespace, name, uid || '-', noteOn(entry)];
  });
  return table([['FATE', 'WAVE', 'KIND', 'NAMESPACE', 'NAME', 'UID', 'NOTE'], ...rows]);
}
