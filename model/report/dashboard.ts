import { isSkippable, type Blocker } from '../diagnosis/blockers.js';
import { REASON_PLACEHOLDER } from '../diagnosis/remedies.js';
import { withHandle } from '../execution/handles.js';
import { isDecisionCommand, type LocalMode } from '../execution/local-mode.js';
import { describe } from '../kubernetes/objects.js';
import { describeRecord } from '../replace/protocol.js';
import { clip, describeCounts, markdownBlock, markdownText, plural, printable } from '../text/text.js';
import { decisionLine, type DecisionName } from './decision-record.js';
import { isOpen, type Report, type WaveProgress } from './report.js';

// The Web UI's limits are 200 bytes for a summary and 20 kB for details.
const SUMMARY_CHARACTERS = 150;
const DETAILS_BYTES = 16_000;
const MOST_WAVES = 10;
const LATEST = 3;
const LINE_CHARACTERS = 400;

/** Summaries are Markdown too, and too short for code spans, so they keep to characters that mean nothing there. */
export function summaryLine(text: string): string {
  return clip(text.replace(/[^A-Za-z0-9 ,.:;/=()-]/g, '-').replace(/:\/\/|www\./gi, '-'), SUMMARY_CHARACTERS);
}

export function describeWork(verb: string, waves: readonly WaveProgress[]): string {
  return waves
    .map(({ number, counts }) => `wave ${number}: ${verb} ${describeCounts(counts) || 'what is left'}`)
    .join('; ');
}

/** Ordinary words stay prose. Any other word becomes a code span, where no link, image or tag is recognised. */
function prose(text: string): string {
  const words = printable(text).split(/\s+/).filter(Boolean);
  const safe = words.map((word, index) => {
    const [, before = '', core = word, after = ''] = /^(\(?)(.+?)(\)?[.,:;]?)$/.exec(word) ?? [];
    const startsList = index === 0 && /^\d+[.)]$/.test(word);
    const isOrdinary = /^[A-Za-z0-9]+('[a-z]+|(,\d{3})+)?$/.test(core) && !startsList;
    return isOrdinary ? word : `${before}${markdownText(core)}${after}`;
  });
  return safe.join(' ');
}

function bullets(lines: readonly string[]): string {
  return lines.map((line) => `- ${prose(clip(line, LINE_CHARACTERS))}`).join('\n');
}

function paragraphs(...parts: (string | false)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

/** The server refuses a start with larger details, and measures them as JSON. */
function fits(text: string): boolean {
  return new TextEncoder().encode(JSON.stringify(text)).length <= DETAILS_BYTES;
}

/** Lines as a terminal shows them, in Markdown: an indented one is an item of a list. What does not fit is left out. */
export function renderOutline(lines: readonly string[]): string {
  let details = '';
  for (const line of lines.filter((one) => one.trim() !== '')) {
    const isItem = line.startsWith(' ');
    const longer = `${details}${isItem ? `\n${bullets([line])}` : `\n\n${prose(clip(line, LINE_CHARACTERS))}`}`;
    if (!fits(longer)) return paragraphs(details.trim(), 'The rest does not fit: see `teardown status --objects`.');
    details = longer;
  }
  return details.trim();
}

/** A signal as the Web UI's "Send a Signal" form takes it. */
function offer(lead: string, signal: DecisionName, input: object): string {
  // The pane is narrow, and does not wrap code.
  const lines = JSON.stringify(input, undefined, 2).split('\n');
  return paragraphs(`${lead}, send the signal **${signal}** with:`, markdownBlock(lines));
}

const GOES_ON =
  'Once the cause is fixed, the teardown goes on by itself. The signal **retry** makes it look now, and **abort** ends it.';
const OWNER_ONLY =
  'To release, skip or approve, use a terminal. Those signals are rejected here, unless the worker is `teardown up --allow-plain-signals`.';

function waysOut(blocker: Blocker, plan: string, local: LocalMode | undefined): string {
  const { cause, finalizer, mayLeak, object } = blocker;
  const reason = REASON_PLACEHOLDER;
  if (local?.allowPlainSignals === false) return paragraphs(cause !== 'approval-needed' && GOES_ON, OWNER_ONLY);
  if (cause === 'approval-needed')
    return offer(blocker.plan ? 'To delete these too' : 'To run this plan', 'approve', { plan: blocker.plan ?? plan });
  const target = cause === 'node-unreachable' ? { podUid: object.uid } : { finalizer, uid: object.uid };
  return paragraphs(
    GOES_ON,
    isSkippable(blocker) && offer('To leave this behind', 'skip', { uid: object.uid || undefined, reason }),
    mayLeak !== undefined && paragraphs(offer('As a last resort', 'release', { ...target, reason }), prose(mayLeak)),
  );
}

function blockerSection(blocker: Blocker, { id, plan, outcome }: Report, local: LocalMode | undefined): string {
  const { cause, object, message, evidence, next, risks } = blocker;
  // The pane clips the long lines of a code block, and wraps a code span. But a span would merge spaces in a name.
  const commands = next.map((command, index) => {
    const line = `${withHandle(command, id)}${local && isDecisionCommand(command) ? ' --local' : ''}`;
    return `${prose(risks[index] ?? '')}\n${/^$|\s\s/.test(line) ? markdownBlock([line]) : markdownText(line)}`;
  });
  return paragraphs(
    `### ${cause}: ${prose(describe(object))}`,
    prose(message),
    bullets(evidence),
    isOpen(outcome) && waysOut(blocker, plan, local),
    commands.length > 0 && paragraphs('From a terminal, safest first:', ...commands),
  );
}

function waveLine({ number, of, name, counts, waiting }: WaveProgress): string {
  const pending = waiting > 0 ? `, waiting for ${waiting}` : '';
  return `Wave ${number} of ${of} (${name}): ${describeCounts(counts) || 'what is left'}${pending}`;
}

function headline({ outcome, target, receipt: { counts } }: Report): string {
  const planned = plural(counts.planned, 'object');
  const tally = isOpen(outcome) ? `${planned} planned` : `${counts.deleted} of ${planned} deleted`;
  return `**${outcome}**: ${prose(clip(target, LINE_CHARACTERS))}, ${tally}`;
}

/** The workflow's "current details" in the Web UI. */
export function renderDetails(report: Report, local?: LocalMode): string {
  const { progress, blockers, rejections, receipt } = report;
  const news = [
    ...progress.slice(0, MOST_WAVES).map(waveLine),
    ...(report.replacements ?? [])
      .filter(({ action, ready }) => action !== 'keep' || ready === false)
      .slice(0, MOST_WAVES)
      .map(describeRecord),
    ...receipt.decisions.slice(-LATEST).map(decisionLine),
    ...rejections.slice(-LATEST).map(({ signal, why }) => `Rejected ${signal}: ${why}`),
  ];
  while (news.length > 0 && !fits(paragraphs(headline(report), bullets(news)))) news.pop();
  let details = paragraphs(headline(report), bullets(news));
  let shown = 0;
  for (const blocker of blockers) {
    const longer = paragraphs(details, blockerSection(blocker, report, local));
    if (!fits(longer)) break;
    [details, shown] = [longer, shown + 1];
  }
  const hidden = blockers.length + report.moreBlockers - shown;
  return paragraphs(details, hidden > 0 && `${plural(hidden, 'more blocker')}: see \`teardown status\`.`);
}
