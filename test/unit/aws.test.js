import { readFileSync } from 'node:fs';
import { judgeStatus, maskAws, mayBeInCreation, parsePayers, readAccount } from '../../dist/model/aws/account.js';
import { accountRules } from '../../dist/model/rules/rule.js';

const [{ cleanup: parameters, retry }] = accountRules({ rules: [] });
const source = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

test('the preset tries four times over three minutes, and then hourly', () => {
  const pauses = [0, 1, 2].map((failures) => Math.min(retry.interval * retry.backoff ** failures, retry.maxInterval));
  expect([retry.attempts, pauses, parameters.recheckEvery]).toEqual([4, [30_000, 60_000, 90_000], 3_600_000]);
});

test.each([
  ['arn:aws:iam::123456789012:role/a_210987654321', 'arn:aws:iam::********9012:role/a_********4321'],
  ['account-123456789012 is 1234-5678-9012.', 'account-********9012 is ********9012.'],
  ['role-2024-0101-123456789012', 'role-2024-0101-********9012'],
  ['key ASIAIOSFODNN7EXAMPLE', 'key (key ID)'],
  [
    'uid 0f8fad5b-d9cb-469f-a165-708677289501 at 1700000000000',
    'uid 0f8fad5b-d9cb-469f-a165-708677289501 at 1700000000000',
  ],
])('%s is masked', (text, masked) => {
  expect(maskAws(text)).toBe(masked);
});

test('a payer list is read however it is separated', () => {
  expect(parsePayers('"111111111111", 222222222222;\r\n3333-3333-3333')).toEqual([
    '111111111111',
    '222222222222',
    '333333333333',
  ]);
});

test('only the listed states release', () => {
  const closedOnly = { ...parameters, releaseOn: ['CLOSED'] };
  expect(judgeStatus(closedOnly, { field: 'Status', state: 'SUSPENDED' })).toBe('closed');
  expect(judgeStatus(closedOnly, { field: 'State', state: 'SUSPENDED' })).toBeUndefined();
  expect(judgeStatus(parameters, { field: 'State', state: 'PENDING_ACTIVATION' })).toBeUndefined();
});

test.each([
  ['00:24:59', '', true],
  ['00:24:59', 'Failed', true],
  ['00:25:00', '', false],
  ['00:25:00', 'Failed', false],
  ['09:00:00', 'Creating', true],
])('an object deleted at %s in state %j may have an account in creation: %s', (time, state, expected) => {
  const object = { createdAt: '2030-01-01T00:00:00Z', deletedAt: `2030-01-01T${time}Z` };
  expect(mayBeInCreation(parameters, { object, state, byoc: false }, Infinity)).toBe(expected);
});

test('an ID that is not text is malformed, not missing', () => {
  expect(readAccount(parameters, {}, { spec: { awsAccountID: 0 } }).id).toBe('(number)');
});

test('the shipped IAM policy allows exactly the operations that the code names', () => {
  const code = source('activities/aws/principals.ts') + source('activities/aws/iam.ts');
  const named = [...code.matchAll(/['`]((?:list|get|delete|detach|remove|deactivate)(?:[A-Z]|\$\{kind\})\w*)['`]/g)]
    .flatMap(([, name]) => ['User', 'Role'].map((kind) => name.replace('${kind}', kind)))
    .map((name) => `iam:${name[0].toUpperCase()}${name.slice(1)}`);
  const allowed = JSON.parse(source('deploy/aws/member-role-policy.json')).Statement.flatMap(({ Action }) => Action);
  expect(allowed.sort()).toEqual([...new Set(named)].sort());
});
