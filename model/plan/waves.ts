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

export type WaveName = keyof typeof WAVES;

const REASONS: Record<WaveName, string> = {
  resources: 'these need a live controller to clean up after them',
  hosts: 'these need a live controller, and run workloads that earlier objects may use',
  suppliers: 'these own a Secret that earlier objects may need',
  providers: 'earlier objects need these for provider configuration or credentials',
  extensions: 'these extend the API, and go while their backends still run',
  operators: 'these make up an operator that earlier objects need',
  workloads: 'nothing needs these as a controller or backend any more',
  claims: 'the workloads that mounted these are gone',
  volumes: 'the claims on these are gone',
  configuration: 'nothing needs this configuration, these credentials or this access any more',
  namespace: 'it ends last, and takes what is left with it',
};

export const WAVE_NAMES = Object.keys(WAVES) as WaveName[];

export function describeWave(position: number): { name: string; reason: string } {
  const name = WAVE_NAMES.find((candidate) => WAVES[candidate] === position);
  return name
    ? { name, reason: REASONS[name] }
    : { name: `position ${position}`, reason: 'an annotation put these here, or they follow objects that go late' };
}

/** The position that a wave annotation asks for. Nothing can go after the namespace, so high numbers mean "last". */
export function parseWave(value: string): number | undefined {
  const text = value.trim().toLowerCase();
  const name = WAVE_NAMES.find((candidate) => candidate === text);
  const position = name ? WAVES[name] : /^-?\d{1,6}$/.test(text) ? Number(text) : undefined;
  return position === undefined ? undefined : Math.min(position, WAVES.namespace - 1);
}
