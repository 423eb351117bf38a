import { TYPES } from '../../dist/model/kubernetes/kinds.js';
import { drastic, inspect, kubectl, toBlocker } from '../../dist/model/diagnosis/remedies.js';
import { groupByRoot } from '../../dist/model/diagnosis/root-causes.js';

const PERSON = { clusterFlags: [] };
const DELETED = { deletedAt: '2026-01-01T00:00:00Z' };

function heldIn(namespace, name, { home = DELETED, root = 'gone' } = {}) {
  const subject = { type: TYPES.configMap, namespace, name, uid: `${namespace}/${name}` };
  return {
    ...{ cause: 'finalizer-pending', subject, finalizer: 'acme.test/hold', root },
    ...{ message: '', evidence: [], mayLeak: 'A bucket.', remedies: [inspect(subject)] },
    holdsUp: [{ type: TYPES.namespace, name: namespace, uid: namespace, ...home }],
  };
}

const many = (namespace, options) => Array.from({ length: 11 }, (_, index) => heldIn(namespace, `m${index}`, options));
const lastResort = (findings) => groupByRoot(findings, PERSON)[0].next.at(-1);

describe('the one command for a root cause', () => {
  test('names each of a few objects with its namespace', () => {
    expect(lastResort([heldIn('a', 'x'), heldIn('b', 'y')])).toMatch(
      /^teardown delete configmaps\/a\/x configmaps\/b\/y --/,
    );
  });

  test('names terminating namespaces in place of many objects', () => {
    expect(lastResort([...many('a'), ...many('b')])).toMatch(/^teardown delete namespaces\/a namespaces\/b --/);
  });

  test('never names a namespace that is not being deleted', () => {
    expect(lastResort(many('a', { home: {} }))).not.toContain('namespaces/');
  });

  test('never names a namespace where the same finalizer waits for another reason', () => {
    expect(lastResort([...many('a'), heldIn('a', 'slow', { root: 'running' })])).not.toMatch(/namespaces\/|slow/);
  });
});

test('a repair that reaches beyond the blocked object comes after retry and skip, with its risk', () => {
  const finding = heldIn('a', 'x');
  const remedies = [drastic(kubectl('delete', finding.subject, 'Everything.')), ...finding.remedies];
  const { next, risks } = toBlocker(
    { ...finding, remedies, mayLeak: undefined },
    { teardownId: 'id', temporalFlags: [] },
  );
  expect(next.map((command) => command.split(' ')[1])).toEqual(['describe', 'retry', 'skip', 'delete']);
  expect(risks.at(-1)).toBe('Everything.');
});

test('every command reaches the cluster that was explained, and a teardown keeps its guards', () => {
  const { next } = toBlocker(heldIn('a', 'x'), {
    clusterFlags: ['--context', 'my prod'],
    configFlags: ['--config', 'c.yaml'],
  });
  expect(next).toEqual([
    "kubectl describe configmaps/x -n a --context 'my prod'",
    expect.stringMatching(/^teardown delete .* --context 'my prod' --config c.yaml$/),
  ]);
});
