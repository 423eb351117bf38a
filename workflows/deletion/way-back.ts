import { MOST_LISTED } from '../../model/report/report.js';
import { callOrPark, writing } from '../runtime/calls.js';
import type { Stage } from './stage.js';

/** For a deletion that nobody attends. While the backup cannot be written, nothing is deleted. */
export const backUp: Stage = {
  name: 'backing-up',
  applies: ({ state }) => !!state.backsUp,
  async run({ request: { plan, subject, options }, control }) {
    const file = await callOrPark(control, () => writing('write a backup').backUp(plan, subject, options));
    if (file === undefined) return 'again';
    const { receipt } = control.report;
    receipt.backups = [...(receipt.backups ?? []), file].slice(0, MOST_LISTED);
    return 'next';
  },
};

/** It comes before the hooks, which may delete a claim. Each round looks again. */
export const keepData: Stage = {
  name: 'keeping-data',
  applies: ({ request }) => !!request.options.keepData,
  async run({ request, control }) {
    const switched = await callOrPark(control, () => writing('switch volumes to Retain').keepVolumes(request.plan));
    return switched === undefined ? 'again' : 'next';
  },
};
