import { z } from 'zod';
import { maskAws } from '../aws/account.js';

// A custom resource's status can have any shape.
const text = z.string().catch('');
const condition = z
  .object({ type: text, status: z.union([z.boolean().transform(String), text]), reason: text, message: text })
  .catch({ type: '', status: '', reason: '', message: '' });
const failure = z.object({ message: text }).catch({ message: '' });
const schema = z.object({
  status: z.object({ conditions: z.array(condition).catch([]), message: text, error: failure, detachError: failure }),
});

type Condition = z.infer<typeof condition>;

/** Types for which True is the bad news. */
const TROUBLE = /error|fail|stall(?<!install)|degrad|block|stuck|warn|deleting|terminating|remaining|pressure|paused/i;
const DELETION = /delet|terminat|finaliz|clean|destroy|uninstall/i;
const MOST_QUOTED = 3;

function isComplaint({ type, status, reason, message }: Condition): boolean {
  if (message === '' && reason === '') return false;
  // Argo CD lists a condition only while it applies, and gives it no status.
  if (!/^(true|false)$/i.test(status)) return true;
  return /^true$/i.test(status) ? TROUBLE.test(`${type} ${reason}`) || DELETION.test(reason) : !TROUBLE.test(type);
}

function weigh({ type, reason, message }: Condition): number {
  return 2 * Number(message !== '') + Number(DELETION.test(`${type} ${reason} ${message}`));
}

function quote({ type, status, reason, message }: Condition): string {
  return `Condition ${type}${status && `=${status}`}${reason && ` (${reason})`}${message && `: ${message}`}`;
}

/** What an object's controller has written into its status about its trouble. */
export function quoteStatus(raw: unknown): string[] {
  const status = schema.safeParse(raw).data?.status;
  if (!status) return [];
  const complaints = status.conditions.filter(isComplaint).sort((a, b) => weigh(b) - weigh(a));
  const plain = status.detachError.message || status.error.message || status.message;
  const isNews = plain !== '' && !complaints.some(({ message }) => message === plain);
  return [...(isNews ? [`Its status says: ${plain}`] : []), ...complaints.map(quote)]
    .slice(0, MOST_QUOTED)
    .map((line) => maskAws(line));
}
