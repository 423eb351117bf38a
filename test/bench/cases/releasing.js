import assert from 'node:assert/strict';
import { untilBlocked } from '../../lab/teardowns.js';
import { deleteAll, sendAll } from '../floor.js';
import { compared, count } from '../rows.js';
import { createNamespace, seed, SELECTOR } from '../seeding.js';
import { succeeding } from '../stage.js';
import { checkNothingLeft } from './deleting.js';

const FINALIZER = 'example.com/cleanup';
const PATCH = [{ op: 'remove', path: '/metadata/finalizers/0' }];
// A shell starts each kubectl sooner than Node would.
const LOOP =
  'namespace=$1 patch=$2; shift 2; for name; do kubectl patch configmap "$name" -n "$namespace" --type json -p "$patch" || exit; done';

export async function release(stage) {
  const { lab } = stage;
  const size = stage.scaled(200);
  await stage.startWarmWorker();

  async function block(contender) {
    const { name: namespace } = await createNamespace(lab);
    const objects = await seed(lab, 'configmaps', namespace, size, { finalizers: [FINALIZER] });
    await deleteAll(lab, objects);
    if (contender !== 'teardown') return { namespace, objects };
    const flags = ['--yes', '--no-wait', '--stuck-after', '1s', '-o', 'json'];
    const { json } = await succeeding(
      stage.teardown(['delete', 'configmaps', '-n', namespace, '-l', SELECTOR, ...flags]),
    );
    await untilBlocked(lab, json.id, 'finalizer-pending');
    return { id: json.id };
  }

  const { teardown, kubectl, floor } = await stage.race({
    prepare: block,
    contenders: {
      // With a timeout, the command follows the teardown to its receipt.
      async teardown({ id }) {
        const flags = ['--finalizer', FINALIZER, '--reason', 'benchmark', '--timeout', '5m', '-o', 'json'];
        const { json } = await succeeding(stage.teardown(['release', id, ...flags]));
        assert.deepEqual([json.outcome, json.receipt.counts.released], ['forced', size]);
      },
      kubectl: ({ namespace, objects }) =>
        succeeding(
          lab.spawn('sh', ['-c', LOOP, 'sh', namespace, JSON.stringify(PATCH), ...objects.map(({ name }) => name)])
            .exited,
        ),
      floor: ({ objects }) => sendAll(lab, 'PATCH', objects, () => PATCH),
    },
    check: () => checkNothingLeft(lab),
  });
  const work = `Releasing one finalizer from ${count(size)} objects`;
  return [compared(work, teardown, ['kubectl patch loop', kubectl], { floor, atMost: 0.15 })];
}
