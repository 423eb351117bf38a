import { classify, RequestError } from '../../dist/model/kubernetes/failures.js';

const permanent = (obstacle) => ({ class: 'permanent', obstacle });
const waiting = (because) => ({ class: 'waiting', because });

test.each([
  [{}, { class: 'transient' }],
  [{ status: 404, namesObject: true }, { class: 'done' }],
  [{ status: 404 }, waiting('kind-not-served')],
  [{ status: 409 }, waiting('conflict')],
  [{ status: 410 }, waiting('expired')],
  [
    { status: 429, retryAfterMs: 3000 },
    { class: 'throttled', retryAfterMs: 3000 },
  ],
  [{ status: 401 }, permanent('unauthorized')],
  [{ status: 403, namesObject: true }, permanent('forbidden')],
  [{ status: 422 }, permanent('invalid')],
  [{ status: 408 }, { class: 'transient' }],
  [{ status: 503 }, { class: 'transient' }],
])('the reply %j is %j', (reply, failure) => {
  expect(classify(new RequestError('no', reply))).toEqual(failure);
});

test.each([
  [404, 'admission webhook "a.example.com" denied the request: not found', 'webhook-denied'],
  [422, "ValidatingAdmissionPolicy 'keep' with binding 'keep' denied request: no", 'webhook-denied'],
  [500, 'Internal error occurred: failed calling webhook "a.example.com": service not found', 'webhook-unreachable'],
  [500, 'conversion webhook for example.com/v1, Kind=Widget failed: service not found', 'conversion-unreachable'],
])('a %i that says "%s" is %s', (status, message, obstacle) => {
  expect(classify(new RequestError(message, { status, namesObject: true }))).toEqual(permanent(obstacle));
});

test('an error that is no reply never means that an object is gone', () => {
  expect(classify(Object.assign(new Error('not found'), { status: 404 }))).toEqual({ class: 'transient' });
});
