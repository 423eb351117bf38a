import fc from 'fast-check';
import { describeWork, renderDetails, summaryLine } from '../../dist/model/report/dashboard.js';
import { judgeDecision } from '../../dist/model/execution/decisions.js';
import { approvalBlocker, refusalBlockers } from '../../dist/model/diagnosis/workflow-blockers.js';
import { handleOf } from '../../dist/model/execution/handles.js';
import { renderPlanDetails } from '../../dist/model/report/plan-details.js';
import { newReport } from '../../dist/model/report/report.js';
import { outsideCode } from '../lab/markdown.js';

const seeded = { seed: 20260101, numRuns: 300 };
const PIECES = [
  '`',
  '```',
  '\n',
  '\r',
  ' ',
  '    ',
  '\\',
  '[a](b)',
  '![',
  '<img>',
  '&lt;',
  '*',
  '_',
  '~',
  '|',
  '#',
  '1.',
  '(',
  ')',
  '.',
  'word',
  'http://a.test',
  'WWW.a.test',
  'a@b.test',
  '\u202e',
  '\u00a0',
  '😀',
];
const hostile = fc.array(fc.constantFrom(...PIECES), { maxLength: 12 }).map((pieces) => pieces.join(''));

const blocker = (text, fields) => ({
  cause: 'finalizer-pending',
  object: { apiVersion: 'v1', kind: 'Widget', name: text, uid: 'uid-1' },
  finalizer: 'example.com/cleanup',
  message: text,
  evidence: [text],
  next: [text],
  risks: [text],
  mayLeak: text,
  ...fields,
});
const blocked = (fields) => ({
  ...newReport('id', { target: 'namespace/shop' }, 'abc123', 3),
  outcome: 'blocked',
  ...fields,
});

function reportFullOf(text, count) {
  const many = (item) => Array.from({ length: count }, () => item);
  const report = blocked({
    target: text,
    blockers: many(blocker(text)),
    progress: many({ number: 1, of: 2, name: 'resources', counts: { [text]: 2 }, waiting: 1 }),
    rejections: many({ signal: text, why: text }),
  });
  report.receipt.decisions = many({ action: 'skip', by: text, reason: text, count: 1 });
  return report;
}

test('a summary names the wave and its work', () => {
  const waves = [
    { number: 2, counts: { Deployment: 14 } },
    { number: 3, counts: {} },
  ];
  expect(summaryLine(describeWork('delete', waves))).toBe('wave 2: delete 14 Deployments; wave 3: delete what is left');
});

test('a summary fits its limit and holds no markup or link', () => {
  const property = fc.property(hostile, fc.constantFrom(1, 50), (text, times) => {
    const line = summaryLine(text.repeat(times));
    expect(Buffer.byteLength(JSON.stringify(line))).toBeLessThanOrEqual(200);
    expect(line).not.toMatch(/[`\\[\]<>&*_~|#@\n]|:\/\/|www\./i);
  });
  fc.assert(property, seeded);
});

test('no text from outside is markup or a link in the details', () => {
  const property = fc.property(hostile, (text) => {
    const ours = /^### |\*\*(blocked|retry|abort|skip|release)\*\*/gm;
    const rest = outsideCode(renderDetails(reportFullOf(text, 1))).replace(ours, '');
    expect(rest).not.toMatch(/[^A-Za-z0-9 \n.,:;()-]|\w\.\w|^(- )?\d+[.)]( |$)|^ {4}/m);
  });
  fc.assert(property, seeded);
});

test.each(['plain ', '😀 ', '` ', '\u0001'])(
  'details full of %j fit their limit, and count the blockers left out',
  (unit) => {
    const details = renderDetails({ ...reportFullOf(unit.repeat(150), 50), moreBlockers: 7 });
    expect(Buffer.byteLength(details)).toBeLessThan(20_000);
    expect(details).toContain(`${57 - (details.match(/^### /gm) ?? []).length} more blockers`);
  },
);

test.each([
  ['a finalizer', blocker('blue'), ['skip', 'release']],
  ['a dead node', blocker('blue', { cause: 'node-unreachable', finalizer: undefined }), ['skip', 'release']],
  ['a denial', blocker('blue', { cause: 'webhook-denied', finalizer: undefined, mayLeak: undefined }), ['skip']],
  ['approval', approvalBlocker(blocked(), 'it is late', []), ['approve']],
])('each signal that the details offer for %s would be accepted', (_, one, names) => {
  const offers = [...renderDetails(blocked({ blockers: [one] })).matchAll(/\*\*(\w+)\*\* with:\s+```([^]*?)```/g)];
  const situation = { blockers: [one], plan: 'abc123', ending: false, now: '' };
  expect(offers.map(([, name, input]) => judgeDecision(name, [JSON.parse(input)], situation).action)).toEqual(names);
});

test('a teardown that has ended offers no signal', () => {
  const blockers = refusalBlockers('namespace/shop', [{ guard: 'protected', message: 'It is protected' }]);
  const details = renderDetails(blocked({ outcome: 'refused', blockers }));
  expect(details).toContain('It is protected');
  expect(details).not.toContain('signal');
});

test('a command is a code span, which wraps, and names the teardown by its handle', () => {
  const details = renderDetails(blocked({ blockers: [blocker('blue', { next: ['teardown retry id'] })] }));
  expect(details.split('\n')).toContain(`\`teardown retry ${handleOf('id')}\``);
});

describe("a plan's details", () => {
  const planFullOf = (text, waves) => ({
    objects: Array.from({ length: waves }, (_, wave) => ({ wave, type: { kind: text }, namespace: text, name: text })),
    impact: {
      volumes: [{ fate: 'destroyed', size: '1Gi', handle: text }],
      ...{ snapshots: [], loadBalancers: [], external: [], inventories: [] },
    },
    warnings: [text],
    unverified: [{ what: text, why: text }],
  });

  test('hold no markup or link from outside', () => {
    const property = fc.property(hostile, (text) => {
      const rest = outsideCode(renderPlanDetails(planFullOf(text, 2), 'abc123'));
      expect(rest).not.toMatch(/[^A-Za-z0-9 \n.,:;()-]|\w\.\w|^(- )?\d+[.)]( |$)|^ {4}/m);
    });
    fc.assert(property, seeded);
  });

  test('fit their limit, and never cut off the loss of data', () => {
    const details = renderPlanDetails(planFullOf('"'.repeat(300), 90), 'abc123');
    expect(Buffer.byteLength(JSON.stringify(details))).toBeLessThan(20_000);
    expect(details).toMatch(/This destroys the data of 1 volume[^]*The rest does not fit/);
  });
});
