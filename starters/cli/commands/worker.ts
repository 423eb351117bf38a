import type { TemporalFlags } from '../options.js';
import { remoteSettings } from '../session.js';
import { runWorker } from '../working.js';

export function run(_words: string[], flags: TemporalFlags): Promise<number> {
  return runWorker(flags, remoteSettings(flags));
}
