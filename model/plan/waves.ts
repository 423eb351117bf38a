import { isNamespace } from '../kubernetes/kinds.js';
import { WAVE } from '../kubernetes/markers.js';
import type { LiveObject } from '../kubernetes/objects.js';

/** Positions are stored in histories and written in annotations, so they never change. */
export const WAVES = {
  resources: 10,
  hosts: 15,
  suppliers: 20,
  providers: 30,
  extensions: 40,
  operators: 50,
  workloads: 60,
  claims: 70,
  volumes: 80,
  configuration: 90,
  namespace: 100,
} as const;

/** For what is held back until all else has gone. No annotation can ask for these. */
export const LAST_WAVES = { records: 99.5, nodes: 110 } as const;

export type WaveName = keyof typeof WAVES;

export const WAVE_NAMES = Object.keys(WAVES) as WaveName[];

const STEPS = 100;

/** Where something goes that an object of this wave needs. At the end of a long chain, that is the same wave. */
export function waveAfter(position: number): number {
  const next = (Math.round(position * STEPS) + 1) / STEPS;
  return Math.floor(next) === Math.floor(position) ? next : position;
}

export function waveName(position: number): string {
  if (position === LAST_WAVES.records) return 'records';
  const whole = Math.floor(position);
  const name =
    (whole === LAST_WAVES.nodes ? 'nodes' : WAVE_NAMES.find((candidate) => WAVES[candidate] === whole)) ??
    `position ${whole}`;
  const step = Math.round((position - whole) * STEPS);
  return step === 0 ? name : `after ${name}${step > 1 ? ` (${step})` : ''}`;
}

/** The position that a wave annotation asks for. Nothing can go after the namespace, so high numbers mean "last". */
export function parseWave(value: string): number | undefined {
  const text = value.trim().toLowerCase();
  const name = WAVE_NAMES.find((candidate) => candidate === text);
  const position = name ? WAVES[name] : /^-?\d{1,6}$/.test(text) ? Number(text) : undefined;
  return position === undefined ? undefined : Math.min(position, WAVES.namespace - 1);
}

export function annotatedWave(object: LiveObject): number | undefined {
  const value = object.annotations[WAVE];
  return value === undefined || isNamespace(object) ? undefined : parseWave(value);
}
