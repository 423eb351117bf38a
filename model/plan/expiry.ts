import { PREFIX } from '../kubernetes/markers.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { parseDuration } from '../text/duration.js';
import { clip } from '../text/text.js';

export const SPELLINGS = ['kube-janitor', 'kyverno'] as const;
export type Spelling = (typeof SPELLINGS)[number];

export type Expiry =
  | { state: 'none' }
  /** `at` is Infinity for "forever". */
  | { state: 'set'; at: number; mark: string }
  | { state: 'unreadable'; problem: string };

type Read = (value: string, createdAt: number) => number | undefined;

const TIME = /^(\d{4}-\d\d-\d\d)(?:T(\d\d):?(\d\d)(?::?(\d\d)(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;

/** A time without a zone is UTC, so that every replica reads it alike. */
const asTime: Read = (value) => {
  const [, date, hours = '00', minutes = '00', seconds = '00', zone = 'Z'] = TIME.exec(value) ?? [];
  const wallClock = `${date ?? ''}T${hours}:${minutes}:${seconds}`;
  const at = Date.parse(`${wallClock}${zone}`);
  // Date.parse would roll 30 February over into March.
  return date === undefined || Number.isNaN(at) || !new Date(`${wallClock}Z`).toISOString().startsWith(wallClock)
    ? undefined
    : at;
};

const asLifetime: Read = (value, createdAt) => {
  const lifetime = value === 'forever' ? Infinity : parseDuration(value);
  return lifetime === undefined ? undefined : createdAt + lifetime;
};

const asJanitorLifetime: Read = (value, createdAt) =>
  /^(\d+[smhdw]|forever)$/.test(value) ? asLifetime(value, createdAt) : undefined;

interface Mark {
  key: string;
  places: ('annotations' | 'labels')[];
  read: Read;
  example: string;
  spelling?: Spelling;
}

const MARKS: Mark[] = [
  { key: `${PREFIX}ttl`, places: ['annotations', 'labels'], read: asLifetime, example: '36h or forever' },
  { key: `${PREFIX}expires`, places: ['annotations', 'labels'], read: asTime, example: '2030-01-31T20:40:00Z' },
  {
    key: 'janitor/ttl',
    places: ['annotations'],
    read: asJanitorLifetime,
    example: '36h or forever',
    spelling: 'kube-janitor',
  },
  {
    key: 'janitor/expires',
    places: ['annotations'],
    read: asTime,
    example: '2030-01-31T20:40:00Z',
    spelling: 'kube-janitor',
  },
  {
    key: 'cleanup.kyverno.io/ttl',
    places: ['labels'],
    read: (value, createdAt) => asTime(value, createdAt) ?? asLifetime(value, createdAt),
    example: '36h or 2030-01-31T204000Z',
    spelling: 'kyverno',
  },
];

export const EXPIRY_KEYS = MARKS.map(({ key }) => key);

/** Where marks disagree the latest wins, and one that cannot be read stops them all. */
export function expiryOf(object: LiveObject, spellings: readonly Spelling[]): Expiry {
  let latest: Expiry & { state: 'none' | 'set' } = { state: 'none' };
  for (const { key, places, read, example, spelling } of MARKS) {
    if (spelling && !spellings.includes(spelling)) continue;
    for (const value of places.flatMap((place) => object[place][key] ?? [])) {
      const mark = `${key}: "${clip(value, 60)}"`;
      const at = read(value.trim(), Date.parse(object.createdAt));
      if (at === undefined || Number.isNaN(at))
        return { state: 'unreadable', problem: `${mark} cannot be read. Write it like ${example}` };
      if (latest.state === 'none' || at > latest.at) latest = { state: 'set', at, mark };
    }
  }
  return latest;
}

export function hasExpired(object: LiveObject, spellings: readonly Spelling[], now: number): boolean {
  const expiry = expiryOf(object, spellings);
  return expiry.state === 'set' && expiry.at <= now;
}
