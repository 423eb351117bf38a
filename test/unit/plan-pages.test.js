import fc from 'fast-check';
import { planDigest } from '../../dist/model/plan/digest.js';
import { fitsInline, objectsOf, toPages } from '../../dist/model/plan/plan.js';
import { KINDS, SEED, type } from './support/worlds.js';

// Temporal refuses a payload of 2 MB, and warns from 512 kB.
const PAYLOAD_WARNING_BYTES = 512 * 1024;
const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value));
const LONGEST_TYPE = type('g'.repeat(253), 'K'.repeat(63));

const batches = fc.array(
  fc.record({
    type: fc.constantFrom(KINDS.configMap, KINDS.role, LONGEST_TYPE),
    count: fc.oneof(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 300, max: 900 })),
    letter: fc.constantFrom('a', '"', '\\', '\u0001', 'é', '語', '😀'),
    length: fc.integer({ min: 1, max: 120 }),
    namespaces: fc.constantFrom(1, 7, 500),
    wave: fc.constantFrom(10, 90),
  }),
  { maxLength: 4 },
);

const objectsFrom = (sketches) =>
  sketches.flatMap(({ type, count, letter, length, namespaces, wave }, batch) =>
    Array.from({ length: count }, (_, index) => ({
      type,
      namespace: `ns-${index % namespaces}`,
      lane: index % namespaces,
      wave,
      via: 'content',
      name: `${letter.repeat(length)}${index}`,
      uid: `${batch}-${index}`.padEnd(36, 'f'),
    })),
  );

const lines = (objects) =>
  objects
    .map(({ uid, name, type, namespace, lane, wave, via }) => [uid, name, type.kind, namespace, lane, wave, via].join())
    .sort()
    .join('\n');

test('pages hold every object exactly once, survive JSON, and stay far below the payload limit', () => {
  let paged = 0;
  const property = fc.property(batches, (sketches) => {
    const objects = objectsFrom(sketches);
    const pages = toPages(objects);
    const stored = JSON.parse(JSON.stringify(pages));
    expect(lines(stored.flatMap(objectsOf))).toBe(lines(objects));
    expect(planDigest([], stored)).toBe(planDigest([], pages));
    expect(Math.max(0, ...pages.map(bytesOf))).toBeLessThan(PAYLOAD_WARNING_BYTES);
    if (pages.length > 1) paged++;
  });
  fc.assert(property, { seed: SEED, numRuns: 30 });
  expect(paged).toBeGreaterThan(5);
});

test('ten objects travel inline, and fifty thousand take a dozen pages', () => {
  const pagesFor = (count) =>
    toPages(objectsFrom([{ type: KINDS.configMap, count, letter: 'a', length: 10, namespaces: 1, wave: 90 }]));
  const many = pagesFor(50_000);
  expect([fitsInline(pagesFor(10)), fitsInline(many), many.length]).toEqual([true, false, 12]);
});

test.each([{ uid: 'other' }, { name: 'other' }, { namespace: 'other' }, { wave: 10 }, { type: KINDS.secret }])(
  'the digest changes with %j',
  (change) => {
    const object = { type: KINDS.configMap, namespace: 'shop', name: 'a', uid: '1', lane: 0, wave: 90, via: 'target' };
    expect(planDigest([], toPages([{ ...object, ...change }]))).not.toBe(planDigest([], toPages([object])));
  },
);
