import type { HealthFlags } from '../../../workers/health.js';
import type { TemporalFlags } from '../options.js';
import { runWorker } from '../run-worker.js';
import { remoteSettings } from '../session.js';

export function run(_words: string[], flags: TemporalFlags & HealthFlags): Promise<number> {
  return runWorker(flags, remoteSettings(flags));
}
