import { staleSince } from '../../model/execution/progress.js';
import { checkGuards, wasApproved } from '../runtime/approval.js';
import { reading } from '../runtime/calls.js';
import { NO_RESULT, type Stage } from './stage.js';

export const guards: Stage = {
  name: 'checking',
  async run(deletion) {
    const { request, state, control } = deletion;
    const { plan, options, timing, approval } = request;
    const checked = await checkGuards(deletion, () => reading('check the guards').checkPlan(plan, options), approval);
    if (!checked) return 'again';
    if (checked.refusals.length > 0) return { ...NO_RESULT, refusals: checked.refusals };
    state.kinds = checked.kinds;
    state.backsUp = checked.backsUp;
    for (const lane of state.lanes) lane.fullRead = checked.fullRead;
    // An approval is for the plan as it was made, and not for what has arrived while it waited.
    if (wasApproved(control))
      for (const lane of state.lanes) lane.stillSince = staleSince(state.requestedAt, Date.now(), timing);
    return 'next';
  },
};
