export { cleanup } from './cleanup/cleanup.js';
export { notify } from './notify.js';
export { planPage } from './plan-page.js';
export { prune } from './prune/prune.js';
export { replace } from './replace/replace.js';
export { teardown } from './teardown.js';
export { zombieSweep } from './zombie-sweep.js';
