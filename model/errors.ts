/** Something the person can put right. The CLI prints the message alone, with no stack trace, and exits 1. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
