import type { Blocker } from './blockers.js';
import { describe } from './objects.js';
import { REASON_PLACEHOLDER } from './remedies.js';
import type { DecisionName, Report, WaveProgress } from './report.js';
import { clip, describeCounts, markdownBlock, markdownText, plural } from './text.js';

// The Web UI's limits are 200 bytes for a summary and 20 kB for details.
const SUMMARY_CHARACTERS = 150;
const DETAILS_BYTES = 16_000;

/** Summaries are Markdown too, and too short for code spans, so they keep to characters that mean nothing there. */
export function summaryLine(text: string): string {
  return clip(text.replace(/[^A-Za-z0-9 ,.:/=()-]/g, '-').replace(/:\/\/|www\./g, '-'), SUMMARY_CHARACTERS);
}

export function describeWork(verb: string, waves: readonly WaveProgress[]): string {
  return waves
    .map(({ number, counts }) => `wave ${number}: ${verb} ${describeCounts(counts) || 'what is left'}`)
    .join('; ');
}

/** The signal that gets past a blocker, as the Web UI's "Send a Signal" form takes it. */
function signalFor(blocker: Blocker, plan: string): [DecisionName, object] {
  const { cause, finalizer, mayLeak, object } = blocker;
  const reason = REASON_PLACEHOLDER;
  if (cause === 'approval-needed') return ['approve', { plan }];
  if (mayLeak === undefined) return ['retry', {}];
  return [
    'release',
    cause === 'node-unreachable' ? { podUid: object.uid, reason } : { finalizer, uid: object.uid, reason },
  ];
}

function blockerSection(blocker: Blocker, plan: string): string {
  const [signal, input] = signalFor(blocker, plan);
  const commands = blocker.next.flatMap((command, index) => [`# ${blocker.risks[index] ?? ''}`, command]);
  return [
    `### ${blocker.cause}: ${markdownText(describe(blocker.object))}`,
    markdownText(blocker.message),
    blocker.evidence.map((line) => `- ${markdownText(line)}`).join('\n'),
    `${signal === 'release' ? 'As a last resort, send' : 'To go on, send'} the signal **${signal}** with:`,
    markdownBlock([JSON.stringify(input)]),
    'From a terminal, safest first:',
    markdownBlock(commands),
  ].join('\n\n');
}

function bytesIn(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** The workflow's "current details" in the Web UI. */
export function renderDetails(report: Report): string {
  const { outcome, target, progress, blockers, rejections, receipt } = report;
  const waves = progress.map(({ number, of, name, counts, waiting }) => {
    const pending = waiting > 0 ? `, waiting for ${waiting}` : '';
    return `- Wave ${number} of ${of} (${name}): ${markdownText(describeCounts(counts) || 'what is left')}${pending}`;
  });
  const rejected = rejections
    .slice(-2)
    .map(({ signal, why }) => `- Rejected ${markdownText(signal)}: ${markdownText(why)}`);
  const headline = `**${outcome}**: ${markdownText(target)}, ${plural(receipt.counts.planned, 'object')}`;
  let details = [headline, [...waves, ...rejected].join('\n')].join('\n\n');
  let shown = 0;
  for (const blocker of blockers) {
    const longer = `${details}\n\n${blockerSection(blocker, report.plan)}`;
    if (bytesIn(longer) > DETAILS_BYTES) break;
    [details, shown] = [longer, shown + 1];
  }
  const hidden = blockers.length + report.moreBlockers - shown;
  return hidden > 0 ? `${details}\n\n${plural(hidden, 'more blocker')}: see \`teardown status\`.` : details;
}
