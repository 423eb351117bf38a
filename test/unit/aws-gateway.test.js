import { createGateway } from '../../dist/clients/aws/gateway.js';

const failure = (name, fields) => Object.assign(new Error('no'), { name, ...fields });
const SERVER_FAULT = failure('ServiceFailureException', { $metadata: { httpStatusCode: 500 } });
const RESET = failure('Error', { code: 'ECONNRESET' });
const DENIAL = failure('AccessDenied', { $metadata: { httpStatusCode: 403 } });

function callThrough(...errors) {
  const gateway = createGateway({ requestsPerSecond: 1000, probesPerSecond: 20 });
  const send = () => (errors.length > 0 ? Promise.reject(errors.shift()) : Promise.resolve('reply'));
  return gateway.call('ListUsers', new AbortController().signal, send);
}

test('a stray server fault or reset connection does not fail an AWS call', async () => {
  expect(await callThrough(SERVER_FAULT, RESET)).toBe('reply');
});

test('a lasting fault, and any denial, are left to the retry policy of the rule', async () => {
  await expect(callThrough(SERVER_FAULT, SERVER_FAULT, SERVER_FAULT)).rejects.toMatchObject({ code: 'ServiceFailure' });
  await expect(callThrough(DENIAL)).rejects.toMatchObject({ code: 'AccessDenied' });
});
