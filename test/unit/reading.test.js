import { handleOf, withHandle } from '../../dist/model/execution/handles.js';
import { cleanupId, isIdOf, requestId, teardownId } from '../../dist/model/execution/ids.js';
import { meansKind, parseReference } from '../../dist/model/execution/references.js';
import { TYPES } from '../../dist/model/kubernetes/kinds.js';
import { newReport } from '../../dist/model/report/report.js';
import { colour } from '../../dist/starters/cli/colour.js';
import { table } from '../../dist/starters/cli/output.js';
import { describeBlockers } from '../../dist/starters/cli/views/causes.js';
import { drawBar, measure } from '../../dist/starters/cli/views/progress-bar.js';

describe('naming a teardown', () => {
  test('a handle never changes, since people keep them, and similar IDs get different ones', () => {
    expect(handleOf('delete:namespace:shop:uid:cluster')).toBe('c8001fb877');
    const handles = Array.from({ length: 20_000 }, (_, i) => handleOf(`delete:namespace:pr-${i}:uid:cluster`));
    expect(new Set(handles).size).toBe(handles.length);
  });

  test("only the ID in a decision's command gives way to the handle", () => {
    expect(withHandle("teardown skip a:b --reason 'a:b  x'", 'a:b')).toBe(
      `teardown skip ${handleOf('a:b')} --reason 'a:b  x'`,
    );
    for (const other of ['temporal workflow signal --workflow-id a:b', 'teardown retry a:b:c', 'teardown delete a:b'])
      expect(withHandle(other, 'a:b')).toBe(other);
  });

  test.each([
    ['ns', 'namespace', true],
    ['PVC', 'persistentvolumeclaim', true],
    ['networkpolicies', 'networkpolicy', true],
    ['deployments.apps', 'deployment', true],
    ['widgets', 'widget.example.com', true],
    ['widgets.example.com', 'widget.example.com', true],
    ['widgets.example.org', 'widget.example.com', false],
    ['svc', 'service.serving.knative.dev', false],
    ['pv', 'persistentvolumeclaim', false],
  ])('without a cluster, whether %s means %s is %s', (typed, spelt, expected) => {
    expect(meansKind(parseReference(`${typed}/x`), spelt)).toBe(expected);
  });

  test.each(['data', 'system:auth delegator', 'x'.repeat(250)])('the ID for %s fits only that name', (name) => {
    const object = { type: TYPES.claim, namespace: 'shop', name, uid: 'uid' };
    for (const id of [teardownId('cluster', object), cleanupId('cluster', object, 'a/b')]) {
      expect(isIdOf(id, object)).toBe(true);
      for (const other of [{ name: `${name}x` }, { namespace: 'other' }, { name: 'shop' }])
        expect(isIdOf(id, { ...object, ...other })).toBe(false);
    }
    expect(isIdOf(requestId('delete', 'cluster', name, []), { name })).toBe(false);
  });

  test.each([
    ['ns/', undefined, /must be KIND\/NAME/],
    ['a/b/c/d', undefined, /must be KIND\/NAME/],
    ['cm/shop/a', 'other', /in namespace shop, but --namespace is other/],
  ])('%s with -n %s is an error', (word, namespace, message) => {
    expect(() => parseReference(word, namespace)).toThrow(message);
  });
});

describe('blockers', () => {
  const held = (name, finalizer) => ({
    cause: 'finalizer-pending',
    object: { apiVersion: 'example.com/v1', kind: 'Widget', namespace: 'shop', name, uid: name },
    finalizer,
    message: `Widget shop/${name} waits for ${finalizer}.`,
    evidence: ['one', 'two', 'three', 'four'],
    next: [`kubectl describe widget/${name}`, `teardown release id --uid ${name}`],
    risks: ['Changes nothing.', 'May leak.'],
    namespaces: ['shop'],
  });

  test('of several causes get a line each, one command, and no way to force', () => {
    const lines = describeBlockers([held('a', 'x/one'), held('b', 'x/one'), held('c', 'x/two')], 7);
    expect(lines.slice(1, 8)).toEqual([
      'CAUSE              OBJECTS           HOLDS UP  WHY',
      'finalizer-pending  Widget shop/a +1  shop      waits for x/one',
      'finalizer-pending  Widget shop/c     shop      waits for x/two',
      '',
      'Safest command:',
      '  # Changes nothing.',
      '  kubectl describe widget/a',
    ]);
    expect(lines.join('\n')).not.toMatch(/release|four/);
    expect(lines.join('\n')).toMatch(/Add -v[^]*7 more blockers/);
  });

  test('of one cause get the ways out, with their risk and their reach', () => {
    expect(describeBlockers([held('a', 'x/one'), held('b', 'x/one')], 0).join('\n')).toMatch(
      /four\n.*The same for Widget shop\/b\n.*\n +# May leak.\n +teardown release id --uid a\n\nA UID names one object/,
    );
  });
});

test('a table stays aligned around text that has to be escaped', () => {
  expect(
    table([
      ['a\u001b', 'x'],
      ['b', 'y'],
    ]),
  ).toEqual(['a\\u001b  x', 'b        y']);
});

test('a stream that is no terminal gets no colour', () => {
  expect(colour('error: no', { isTTY: false })).toBe('error: no');
});

test.each([
  [{ deleted: 300, waiting: 0 }, '[#####---------------] wave 2/4: 300 of 1,200 objects deleted'],
  [{ waiting: 240 }, '[########------------] wave 2/4: waiting for 240 of 1,200 objects'],
])('the progress bar counts %j', ({ deleted, waiting }, expected) => {
  const progress = [{ number: 2, of: 4, counts: { Pod: 1000, Job: 200 }, waiting }];
  const waves = [{ number: 1, counts: { Widget: 1000 } }, ...progress];
  const { share, text } = measure({ report: { ...newReport('id', {}, '', 5000), progress, waves }, deleted });
  expect(`${drawBar(share)} ${text}`).toBe(expected);
});
