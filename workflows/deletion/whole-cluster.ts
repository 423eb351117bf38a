import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { recordUnverified } from '../../model/report/report.js';
import { call, callOrPark, reading, writing } from '../runtime/calls.js';
import { hasSkipped, type Stage } from './stage.js';

export const stopGitOps: Stage = {
  name: 'stopping-gitops',
  applies: ({ request }) => !!request.drain,
  async run({ request, control }) {
    // It is never cancelled: the receipt has to learn what it did.
    const called = await call(() => writing('suspend Flux and Argo CD objects').stopGitOps(request.plan));
    const { receipt } = control.report;
    control.showBlockers(called.status === 'failed' ? [outageBlocker(control.report, called)] : []);
    if (called.status === 'failed') {
      await control.park();
      const what = 'which Flux and Argo CD objects are suspended';
      if (control.isAborted()) recordUnverified(receipt, [{ what, why: called.message }]);
    }
    if (called.status !== 'done') return 'again';
    if (called.value.length > 0) receipt.changes = called.value;
    return 'next';
  },
};

/** external-dns sets no finalizer, so only time can say that it has seen the last load balancer go. */
export const awaitDns: Stage = {
  name: 'awaiting-dns',
  applies: ({ request }) => !!request.drain?.dnsCycleMs,
  async run({ request, state, control }) {
    state.settledAt ??= Date.now() + (request.drain?.dnsCycleMs ?? 0);
    if (Date.now() >= state.settledAt) return 'next';
    control.report.progress = [];
    await control.sleep(state.settledAt - Date.now(), 'give external-dns a full cycle');
    return 'again';
  },
};

/** The plan being gone says nothing of what was spared, or came later. After a skip the outcome is certain anyway. */
export const findLeaks: Stage = {
  name: 'finding-leaks',
  applies: ({ request, state }) => !!request.drain && !hasSkipped(state),
  async run({ request: { drain, options }, state, control }) {
    const found = await callOrPark(control, () => reading('look for what would leak').findLeaks(drain?.spared ?? []));
    if (!found) return 'again';
    const { leftovers, unverified } = found;
    control.report.receipt.leftovers.push(...leftovers);
    recordUnverified(control.report.receipt, unverified);
    if (leftovers.length > 0 || (unverified.length > 0 && !options.allowUnverified)) state.isUnfinished = true;
    return 'next';
  },
};
