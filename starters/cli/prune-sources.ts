import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { readDesired } from '../../activities/prune/objects.js';
import { unique } from '../../model/collections.js';
import { hashOf } from '../../model/plan/digest.js';
import { namesOfUnknownKinds } from '../../model/prune/objects.js';
import type { PruneJob } from '../../model/prune/protocol.js';
import type { Desire } from '../../model/prune/provider.js';
import type { SettingsOf } from '../../model/prune/settings.js';
import { listSome } from '../../model/text/text.js';
import { readKustomization, readSource } from '../input/desired.js';
import { STANDARD_INPUT } from '../input/read-text.js';
import type { Cluster } from '../requests/cluster.js';

/** The manifests that a command was given, reduced to identities. */
export interface Sources {
  desired: Desire[];
  digest: string;
  warnings: string[];
  hasChanged(): Promise<boolean>;
  /** What the worker needs for its rechecks. `sharesFiles`: it runs on this machine. */
  forWorker(sharesFiles: boolean): Pick<PruneJob, 'provider' | 'desired'>;
}

/** The plan is made from the whole set. A recheck can only take objects out of it, so it is safe with a part. */
const MOST_KEYS_SENT = 3000;

function canBeReadAgain(source: string): boolean {
  if (source === STANDARD_INPUT || /^\/(dev|proc)\/(stdin|fd\/|self\/)/.test(resolve(source))) return false;
  const entry = statSync(source);
  return entry.isFile() || entry.isDirectory();
}

const keysOf = (desired: readonly Desire[]): string[] => unique(desired.flatMap(({ keys }) => keys)).sort();

export async function readSources(
  { discovery }: Cluster,
  provider: SettingsOf<'kubernetes'>,
  kustomization?: string,
): Promise<Sources> {
  const read = (sources: string[], reader = readSource): Promise<Desire[]> =>
    readDesired({ discovery, readSource: reader }, { ...provider, sources });
  const render = (): Promise<Desire[]> => read(kustomization === undefined ? [] : [kustomization], readKustomization);
  const bySource = new Map<string, Desire[]>();
  for (const source of unique(provider.sources)) bySource.set(source, await read([source]));
  const rendered = await render();
  const desired = [...bySource.values(), rendered].flat();
  const lasting = provider.sources.filter(canBeReadAgain);
  const keys = keysOf(desired);
  const unknown = namesOfUnknownKinds(keys);
  return {
    desired,
    digest: hashOf(keys).slice(0, 12),
    warnings:
      unknown.length === 0
        ? []
        : [`Some manifests have a kind that is not served. They keep any object named ${listSome(unknown, 5)}.`],
    async hasChanged() {
      const before = [...lasting.flatMap((source) => bySource.get(source) ?? []), ...rendered];
      return hashOf(keysOf([...(await read(lasting)), ...(await render())])) !== hashOf(keysOf(before));
    },
    forWorker: (sharesFiles) =>
      sharesFiles && kustomization === undefined && lasting.length === provider.sources.length
        ? { provider: { ...provider, sources: lasting.map((source) => resolve(source)) }, desired: undefined }
        : { provider, desired: [{ group: 'the confirmed sources', keys: keys.slice(0, MOST_KEYS_SENT) }] },
  };
}
