import { describe } from '../kubernetes/objects.js';
import { decisionLine } from '../report/decision-record.js';
import type { Receipt } from '../report/report.js';
import { clip, printable, shellCommand } from '../text/text.js';
import type { Notice } from './notice.js';

// Slack turns down a whole message for one section above 3,000 characters.
const SECTION_CHARACTERS = 2900;
const LINE_CHARACTERS = 500;
const MOST_LINES = 5;

const HEADLINES: Record<Notice['event'], (notice: Notice) => string> = {
  blocked: ({ cause = 'unknown' }) => `is blocked (${cause})`,
  'approval-needed': () => 'needs approval',
  forced: ({ cause }) => `ended forced${cause ? ` (${cause})` : ''}`,
  finished: ({ outcome }) => `ended ${outcome}`,
};

/** Mentions and links start with "<". */
function escape(text: string): string {
  return printable(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Slack's markup has no escape for "*", "_" or "`", so text goes only into elements that it does not parse. */
function richText(type: 'rich_text_section' | 'rich_text_preformatted', text: string, bold = false): object {
  const element = { type: 'text', text: clip(text, SECTION_CHARACTERS), ...(bold && { style: { bold } }) };
  return { type: 'rich_text', elements: [{ type, elements: [element] }] };
}

function paragraph(lines: readonly string[]): object[] {
  const text = lines.map((line) => clip(printable(line), LINE_CHARACTERS)).join('\n');
  return text === '' ? [] : [richText('rich_text_section', text)];
}

function some(lines: readonly string[], unlisted = 0): string[] {
  const more = Math.max(0, lines.length - MOST_LINES) + unlisted;
  return [...lines.slice(0, MOST_LINES), ...(more > 0 ? [`and ${more} more`] : [])];
}

function receiptLines({ decisions, leftovers, unverified }: Receipt): string[][] {
  return [
    some(decisions.filter(({ action }) => action !== 'retry').map(decisionLine)),
    some(leftovers.map(({ object, why }) => `Left: ${describe(object)}: ${why}`)),
    some(unverified.map(({ what, why }) => `Unverified: ${what}: ${why}`)),
  ];
}

/** A notice as the body of a call to a Slack incoming webhook. */
export function slackMessage(notice: Notice): object {
  const { event, id, cluster, target, message, blockers, moreBlockers, unblock, risk, receipt, link } = notice;
  const headline = `Teardown of ${clip(target, 200)} ${HEADLINES[event](notice)}`;
  const others = blockers.slice(1).map(({ cause, object }) => `Also ${cause}: ${describe(object)}`);
  const status = ['# Shows the evidence and every way out, safest first.', shellCommand(['teardown', 'status', id])];
  const command = [...status, `# ${risk ?? ''}`, unblock ?? ''].map(printable).join('\n');
  const linkText = link && `<${escape(link).replaceAll('|', '%7C')}|Open in the Temporal Web UI>`;
  return {
    // For notifications, and for servers that take Slack's format and show no blocks.
    text: [headline, message, unblock, link]
      .flatMap((line) => (line ? [escape(clip(line, SECTION_CHARACTERS))] : []))
      .join('\n'),
    mrkdwn: false,
    blocks: [
      richText('rich_text_section', printable(headline), true),
      ...paragraph([message]),
      ...paragraph(some(others, moreBlockers)),
      ...(unblock ? [richText('rich_text_preformatted', command)] : []),
      ...(receipt ? receiptLines(receipt).flatMap(paragraph) : []),
      ...paragraph([`ID: ${id}`, `Cluster: ${cluster}`]),
      ...(linkText ? [{ type: 'section', text: { type: 'mrkdwn', text: linkText, verbatim: true } }] : []),
    ],
  };
}
