// The inputs of the workflows. `tsc -p test/workflows` checks them against the built declarations.

/** @typedef {typeof import('../../../dist/workflows/index.js')} Workflows */
/**
 * @template {keyof Workflows} Type
 * @typedef {Parameters<Workflows[Type]>[0]} Input
 */
/** @typedef {Input<'teardown'>['plan']} Plan */
/** @typedef {Input<'cleanup'>['rule']} Rule */
/** @typedef {string[][]} Waves The names of the objects in each wave. */

export const FINALIZER = 'example.com/cleanup';
export const RULE_FINALIZER = 'example.com/rule';

const WIDGET = { group: 'example.com', version: 'v1', kind: 'Widget', plural: 'widgets', namespaced: true };
const DEPLOYMENT = { group: 'apps', version: 'v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
export const OPTIONS = { overrideKeep: false, allowUnverified: false };

const COMMON = {
  subject: { target: 'widgets', cluster: 'cluster', kinds: ['widget'], namespaces: ['shop'] },
  // What does not move is reported at once, and then nothing happens until a test makes it happen.
  timing: { stuckAfterMs: 1, settleMs: 1, firstRecheckMs: 600_000, longestRecheckMs: 600_000, eventsPerRun: 2_000 },
  temporalFlags: [],
};

/** @param {string} name */
export const uidOf = (name) => `uid-${name}`;
/** @param {string} name */
export const pinned = (name) => ({ type: WIDGET, namespace: 'shop', name, uid: uidOf(name) });
/** @param {string} name */
export const ref = (name) => ({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  namespace: 'shop',
  name,
  uid: uidOf(name),
});
/** @param {string[]} names */
export const digestOf = (names) => names.join('').padEnd(64, '0');

/**
 * @param {Waves[]} lanes
 * @returns {Plan}
 */
export function planOf(...lanes) {
  const inline = lanes.flatMap((waves, lane) =>
    waves.map((names, index) => ({
      type: WIDGET,
      namespace: 'shop',
      lane,
      wave: 10 * (index + 1),
      via: /** @type {const} */ ('target'),
      objects: names.map((name) => /** @type {[string, string]} */ ([name, uidOf(name)])),
    })),
  );
  return {
    digest: digestOf(lanes.flat(2)),
    total: lanes.flat(2).length,
    waves: [...new Set(inline.map(({ wave }) => wave))],
    lanes: lanes.map(([first = []]) => ({ after: [], first: { wave: 10, counts: { Widget: first.length } } })),
    contents: { inline },
  };
}

/** @type {(...lanes: Waves[]) => Input<'teardown'>} */
export const teardownOf = (...lanes) => ({ ...COMMON, plan: planOf(...lanes), options: OPTIONS, permits: [] });

/** @type {Input<'prune'>['job']} */
const PRUNE_JOB = {
  // Only activities look at the provider. A workflow tells the two kinds apart by the plan that it gets.
  provider: {
    type: 'kubernetes',
    sources: ['manifests'],
    kinds: ['widgets'],
    selector: 'app=shop',
    namespace: 'shop',
    fieldManagers: [],
    allowUnverified: false,
  },
  threshold: { percent: 50, count: 5 },
};

/** @type {(confirmed?: Input<'prune'>['confirmed']) => Input<'prune'>} */
export const pruneOf = (confirmed) => ({ ...COMMON, job: PRUNE_JOB, permits: [], confirmed });

/** @typedef {Input<'replace'>['replacements'][number]['action']} Action */
/** @type {(actions: Record<string, Action>, options?: { waitReady?: boolean, staged?: boolean }) => Input<'replace'>} */
export const replaceOf = (actions, { waitReady = false, staged = false } = {}) => ({
  ...COMMON,
  options: OPTIONS,
  permits: [],
  digest: 'replacements',
  token: 'token',
  cascade: 'foreground',
  waitReady,
  replacements: Object.entries(actions).map(([name, action]) => ({
    address: { type: waitReady ? DEPLOYMENT : WIDGET, namespace: 'shop', name },
    action,
    uid: action === 'create' ? undefined : uidOf(name),
    manifest: staged ? { staged: pinned(`copy-of-${name}`) } : { inline: {} },
    source: `${name}.yaml`,
  })),
});

/** @type {Rule} */
const RULE = {
  name: 'widgets',
  kinds: ['widgets'],
  finalizer: RULE_FINALIZER,
  cleanup: { type: 'namespace-binding', label: 'example.com/owner' },
  onExhausted: 'hold',
  retry: { attempts: 2, interval: 1, backoff: 1, maxInterval: 1 },
  addFinalizer: false,
};

/** @type {Rule['cleanup']} */
export const DEPENDANTS = {
  type: 'dependants',
  kinds: ['widgets'],
  label: 'example.com/owner',
  value: 'uid',
  allowUnverified: false,
};
/** @type {Rule['cleanup']} */
export const PRUNE = { type: 'prune', provider: PRUNE_JOB.provider, threshold: PRUNE_JOB.threshold };
/** @type {(taskQueue: string) => Rule['cleanup']} */
export const userWorkflowOn = (taskQueue) => ({
  type: 'workflow',
  workflowType: 'closeTickets',
  taskQueue,
  timeout: 600_000,
  parameters: { project: 'shop' },
});

/** @type {(rule?: Partial<Rule>) => Input<'cleanup'>} */
export const cleanupOf = (rule) => ({
  ...COMMON,
  rule: { ...RULE, ...rule },
  object: pinned('owner'),
  trigger: 'deleted',
});

/** @type {(maxPerSweep: number) => Input<'zombieSweep'>['rule']} */
export const accountRule = (maxPerSweep) => ({
  ...RULE,
  // The workflows read nothing else of it.
  cleanup: /** @type {Input<'zombieSweep'>['rule']['cleanup']} */ ({ type: 'aws-account', zombies: { maxPerSweep } }),
});

/** @param {string} name */
export const zombie = (name) => ({ ...pinned(name), resourceVersion: '1' });

/** @type {(options?: { cap?: number, confirmed?: string[] }) => Input<'zombieSweep'>} */
export const sweepOf = ({ cap = 10, confirmed } = {}) => ({
  ...COMMON,
  rule: accountRule(cap),
  confirmed: confirmed && { zombies: confirmed.map(zombie), plan: 'confirmed' },
});

/** @type {(expiresAfterMs: number) => Input<'planPage'>} */
export const pageOf = (expiresAfterMs) => ({ teardownId: 'teardown', plan: 'digest', page: [], expiresAfterMs });

/** @type {(name: string, event: 'pre-delete' | 'post-delete', ...policies: string[]) => NonNullable<Input<'teardown'>['hooks']>[number]} */
export const hookOf = (name, event, ...policies) => ({
  ...{ event, release: 'app', object: pinned(name), weight: 0, policies },
  ...{ record: pinned('record'), digest: 'digest', index: 0 },
});
