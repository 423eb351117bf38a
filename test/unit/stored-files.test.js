import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { objectDocument, parseBackup, summaryDocument } from '../../dist/model/backup/format.js';
import { decodeText } from '../../dist/model/text/decode.js';
import { readSavedPlan } from '../../dist/starters/requests/saved-plan.js';

const sample = (name) => new URL(`../samples/${name}`, import.meta.url).pathname;
const backup = readFileSync(sample('backup-v1.yaml'), 'utf8');

test('a saved plan of the first version opens whole', async () => {
  const { target, impact, objects } = await readSavedPlan(sample('plan-v1.yaml'));
  expect(target).toBe('namespace/sample, customresourcedefinition/notes.sample.test');
  expect(impact).toMatchObject([{ fate: 'destroyed', what: 'PersistentVolume pv-sample' }]);
  expect(objects).toHaveLength(8);
});

test('a backup of the first version opens whole, and neither file passes for the other', async () => {
  const { summary, bodies } = parseBackup(backup, 'backup');
  expect([summary.keepsData, bodies.length, bodies.at(-1).spec]).toEqual([true, 10, { text: 'on\nyes' }]);
  await expect(readSavedPlan(sample('backup-v1.yaml'))).rejects.toThrow('is no saved plan');
  expect(() => parseBackup(readFileSync(sample('plan-v1.yaml'), 'utf8'), 'plan')).toThrow('another kind of file');
});

test('a backup that is cut off anywhere, or is of a later version, is not read', () => {
  for (let end = 0; end < backup.trimEnd().length; end += 97)
    expect(() => parseBackup(backup.slice(0, end), 'cut')).toThrow(/^cut/);
  const later = backup.replace('version: "durable-teardown.dev/v1"', 'version: "durable-teardown.dev/v2"');
  expect(() => parseBackup(later, 'later')).toThrow('of version durable-teardown.dev/v2');
});

test('every key and value comes back from a backup as it was, whatever its line endings', () => {
  const tricky = fc.constantFrom(
    'on',
    'y',
    '0644',
    '1_000',
    '1e3',
    '0o7',
    '<<',
    '~',
    '---',
    'a\n---\nb',
    '\r\n',
    '\uFEFF',
    '{{x}}',
    '1.0',
    '+1',
    '.5',
    '1.',
  );
  const text = fc.oneof(tricky, fc.string({ unit: 'binary' }));
  const values = fc.dictionary(text, fc.oneof(text, fc.integer(), fc.boolean(), fc.array(text)), {
    noNullPrototype: true,
  });
  const { summary } = parseBackup(backup, 'backup');
  fc.assert(
    fc.property(values, (spec) => {
      const body = {
        apiVersion: 'a.test/v1',
        kind: 'A',
        metadata: { name: 'a', uid: '1', managedFields: [spec] },
        spec,
      };
      const saved = (objectDocument(body) + summaryDocument(summary)).replaceAll('\n', '\r\n');
      expect(parseBackup(decodeText(Buffer.from(saved), 'file'), 'file').bodies).toEqual([body]);
    }),
    { seed: Number(process.env.TEARDOWN_TEST_SEED ?? 1), numRuns: 300 },
  );
});
