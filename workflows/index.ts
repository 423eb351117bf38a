export { planPage } from './plan-page.js';
export { teardown } from './teardown.js';
