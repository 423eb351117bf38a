import fc from 'fast-check';
import { clusterQueue, objectId, objectIdPrefix, requestId, localQueue } from '../../dist/model/execution/ids.js';
import { shellWord } from '../../dist/model/text/text.js';
import { KINDS, SEED, type } from './support/worlds.js';

const UID = '0b0e7f0c-5d0a-4c56-9d53-3a1f6c1f7a10';

test('IDs and queues have the documented form', () => {
  expect(objectId('delete', 'c1', { type: KINDS.namespace, name: 'shop', uid: UID })).toBe(
    `delete:namespace:shop:${UID}:c1`,
  );
  expect(requestId('delete', 'c1', 'configmap.shop', ['x'])).toMatch(/^delete:set:configmap\.shop:[\da-f]{16}:c1$/);
  expect(clusterQueue('c1')).toBe('teardown:c1');
  expect(localQueue('c1', 'id')).toMatch(/^teardown:c1:[\da-f]{16}$/);
});

test('namesakes of two CRDs that share a kind do not find each other', () => {
  const prefixes = ['a.example', 'b.example'].map((group) =>
    objectIdPrefix('delete', { type: type(group, 'Gateway'), name: 'edge' }),
  );
  expect(prefixes).toEqual(['delete:gateway.a.example:edge:', 'delete:gateway.b.example:edge:']);
});

test('an ID fits in 255 characters and needs no quoting, whatever the name', () => {
  const property = fc.property(fc.string({ unit: 'grapheme', minLength: 1, maxLength: 300, size: 'max' }), (name) => {
    const object = { type: type('example.com', 'K'.repeat(20)), namespace: 'shop', name, uid: UID };
    const ids = [objectId('delete', 'c'.repeat(63), object), requestId('delete', 'c'.repeat(63), name, [])];
    return ids.every((id) => id.length <= 255 && shellWord(id) === id);
  });
  fc.assert(property, { seed: SEED });
});

test('names that are respelt or shortened alike still do not find each other', () => {
  const names = ['a', 'ab', 'a:b', 'a_b', 'a b', `${'x'.repeat(200)}1`, `${'x'.repeat(200)}2`];
  const objects = names.map((name) => ({ type: KINDS.clusterRole, name, uid: UID }));
  for (const object of objects) {
    const prefix = objectIdPrefix('delete', object);
    expect(objects.filter((other) => objectId('delete', 'c1', other).startsWith(prefix))).toEqual([object]);
  }
});
