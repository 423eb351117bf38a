export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };
// Sticky, or a long run of digits in an annotation would be read again from each of them.
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d|w)/gy;
const LONGEST = 3650 * DAY;

export const DURATION_HINT = 'use a number with ms, s, m, h, d or w, such as 90s or 1h30m';

/** Milliseconds, or undefined. A bare number is no duration: its unit would be a guess. */
export function parseDuration(text: string): number | undefined {
  if (text === '' || text.replace(PART, '') !== '') return undefined;
  let total = 0;
  for (const [, amount = '', unit = ''] of text.matchAll(PART)) total += Number(amount) * (UNITS[unit] ?? 0);
  return total <= LONGEST ? Math.round(total) : undefined;
}

/** The two largest units, as in "1h30m". */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < SECOND) return `${Math.max(0, Math.round(milliseconds))}ms`;
  const amounts = [
    [Math.floor(milliseconds / DAY), 'd'],
    [Math.floor((milliseconds % DAY) / HOUR), 'h'],
    [Math.floor((milliseconds % HOUR) / MINUTE), 'm'],
    [Math.floor((milliseconds % MINUTE) / SECOND), 's'],
  ] as const;
  const first = amounts.findIndex(([amount]) => amount > 0);
  return amounts
    .slice(first, first + 2)
    .map(([amount, unit]) => (amount > 0 ? `${amount}${unit}` : ''))
    .join('');
}
