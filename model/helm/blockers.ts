import { READ_ONLY, type Blocker } from '../diagnosis/blockers.js';
import { evidenceLine, inspect, kubectl, REASON_PLACEHOLDER, renderRemedies } from '../diagnosis/remedies.js';
import { abortRemedy } from '../diagnosis/workflow-blockers.js';
import { describe, refOf } from '../kubernetes/objects.js';
import type { Hook, HookStatus } from './release.js';

export const SKIPPED_HOOK = 'What the hook was to do is left undone, and the teardown ends forced.';

export function hookBlocker(
  id: string,
  { event, release, object, record }: Hook,
  { state, uid = '', evidence }: HookStatus,
): Blocker {
  const trouble = { refused: 'cannot be run', running: 'has not finished', failed: 'has failed', succeeded: '' }[state];
  const remedies = [
    ...(uid && ['Job', 'Pod'].includes(object.type.kind)
      ? [kubectl('logs', object, READ_ONLY, '--all-containers')]
      : []),
    ...(uid
      ? [inspect(object)]
      : [{ words: ['helm', 'get', 'hooks', release, '-n', record.namespace ?? ''], risk: READ_ONLY }]),
    {
      words: ['teardown', 'retry', id],
      risk: state === 'failed' ? 'Runs the hook again.' : 'Checks again now. Forces nothing.',
    },
    { words: ['teardown', 'skip', id, '--reason', REASON_PLACEHOLDER], risk: SKIPPED_HOOK },
    abortRemedy({ id }),
  ];
  return {
    cause: state === 'running' ? 'stalled' : 'hook-failed',
    object: refOf({ ...object, uid }),
    resource: object.type.plural,
    message: `The ${event} hook ${describe(object)} of the Helm release ${release} ${trouble}.`,
    evidence: evidence.map(evidenceLine),
    ...renderRemedies(remedies, { clusterFlags: [] }),
    namespaces: object.namespace ? [object.namespace] : [],
  };
}
