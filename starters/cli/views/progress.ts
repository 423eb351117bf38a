import type { Teardown } from '../../../clients/temporal/teardowns.js';
import { blockerKey } from '../../../model/diagnosis/blockers.js';
import { describeRecord } from '../../../model/replace/protocol.js';
import { isOpen } from '../../../model/report/report.js';
import { formatDuration, SECOND } from '../../../model/text/duration.js';
import { printable } from '../../../model/text/text.js';
import { isTerminal } from '../colour.js';
import { say } from '../output.js';
import { describeBlockers } from './causes.js';
import { drawBar, measure } from './progress-bar.js';
import { describeProgress } from './report.js';

export interface ProgressView {
  show(teardown: Teardown): void;
  say(...lines: string[]): void;
  clear(): void;
}

/** Each wave and blocker is said once. On a terminal a live line below them shows what is happening now. */
export async function createProgressView(isLocal: boolean): Promise<ProgressView> {
  const condition = isLocal ? ', while this command or "teardown up" runs' : '';
  const isLive = isTerminal(process.stderr);
  const live = isLive ? (await import('log-update')).createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  const startedAt = Date.now();
  const saidWaves = new Set<string>();
  const saidRecords = new Map<number, string>();
  let saidBlockers = new Set<string>();
  let furthest: number | undefined;
  const above = (...lines: string[]): void => {
    if (lines.length > 0) live?.clear();
    say(...lines);
  };
  return {
    show(teardown): void {
      const { report } = teardown;
      const { waves, blockers, moreBlockers, outcome } = report;
      if (saidBlockers.size > 0 && outcome === 'running') above('no longer blocked');
      for (const [index, record] of (report.replacements ?? []).entries()) {
        const line = describeRecord(record);
        const isNews = record.state !== 'pending' && (record.action !== 'keep' || record.ready === false);
        if (isNews && isOpen(outcome) && saidRecords.get(index) !== line) above(line);
        saidRecords.set(index, line);
      }
      for (const wave of waves.filter(({ name }) => !saidWaves.has(name))) {
        saidWaves.add(wave.name);
        above(describeProgress(wave));
      }
      const fresh = blockers.filter((blocker) => outcome === 'blocked' && !saidBlockers.has(blockerKey(blocker)));
      if (fresh.length > 0)
        above(
          `blocked. It goes on by itself once the cause is gone${condition}.`,
          ...describeBlockers(fresh, moreBlockers),
          '',
        );
      saidBlockers = new Set(blockers.map(blockerKey));

      const { share, text } = measure(teardown);
      // A wave's counts start over with each round, and the bar must not.
      if (share !== undefined) furthest = Math.max(furthest ?? 0, share);
      const elapsed = formatDuration(Math.max(SECOND, Date.now() - startedAt));
      live?.(printable(`${furthest === undefined ? '' : `${drawBar(furthest)} `}${text} (${elapsed})`));
    },
    say: above,
    clear: () => live?.clear(),
  };
}
