// The last group of a UUID can be twelve digits too.
const ACCOUNT_ID = /(?<!\d|[\da-f]{8}(?:-[\da-f]{4}){3}-)\d{8}(\d{4})(?!\d)/g;
const GROUPED_ACCOUNT_ID = /(?<![\w-])\d{4}-\d{4}-(\d{4})(?![\w-])/g;
// An access key's ID also encodes its account.
const KEY_ID = /\bA(?:KI|SI|RO|ID)A[A-Z0-9]{12,}\b/g;

/** Leaves the last four digits of each AWS account ID, and nothing of an access key's ID. */
export function maskAws(text: string): string {
  return text.replace(ACCOUNT_ID, '********$1').replace(GROUPED_ACCOUNT_ID, '********$1').replace(KEY_ID, '(key ID)');
}
