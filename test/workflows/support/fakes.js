// Every activity, over a world that is a few lists of names. `tsc -p test/workflows` checks them against the real ones.
import { ApplicationFailure } from '@temporalio/common';
import { digestOf, FINALIZER, OPTIONS, pinned, planOf, ref, uidOf, zombie } from './requests.js';

/** @typedef {import('../../../dist/activities/index.js').Activities} Activities */
/** @typedef {import('../../../dist/activities/notify.js').NotifyActivities} NotifyActivities */
/** @import { Plan, Waves } from './requests.js' */
/**
 * @template {keyof Activities} Name
 * @typedef {Awaited<ReturnType<Activities[Name]>>} Result
 */
/** @typedef {Parameters<Activities['deleteWave']>[0]} Round */
/** @typedef {Result<'deleteWave'>['holds'][number]} Hold */
/** @typedef {ReturnType<typeof createWorld>} World */

export const ARRIVALS_DIGEST = 'arrivals';

/** What the activities find. A test sets some of it, and may change it while the workflow runs. */
export function createWorld() {
  /** @type {() => string[]} */
  const names = () => [];
  return {
    /** Each object that a deletion was sent for, in order. */
    deleted: names(),
    /** A finalizer keeps these after their deletion. */
    held: names(),
    /** These are never deleted, and block nothing. */
    surviving: names(),
    /** A new object takes the name of these once they are gone. */
    recreated: names(),
    unreadable: names(),
    /** The guards refuse these. */
    protected: names(),
    /** These came after planning, and need approval. */
    arrivals: names(),
    /** Cloud resources, zombies and cleanups that fail on every try. */
    failing: names(),
    /** A recheck says that these have to stay. */
    spared: names(),

    /** @type {{ waves?: Waves, resources?: string[], excess?: string, partial?: boolean }} */
    prune: {},

    /** @type {Record<string, Waves>} The plan that frees a name, where it holds more than the old object. */
    removals: {},
    written: names(),
    rejected: names(),
    unready: names(),

    /** @type {Exclude<Result<'readTrigger'>, 'namesake'>} */
    trigger: 'deleted',
    /** @type {Waves[]} A cleanup finds each of these once those before it are gone. */
    dependants: [],
    /** @type {Parameters<Activities['runCleanup']>[1]['verdict']} */
    verdict: undefined,

    /** Each hook that was created, in order. One that is `held` runs on, and one that is `failing` fails. */
    hooksRun: names(),
    /** These would outlive the cluster. */
    leaks: names(),

    /** @type {true | undefined} The worker has a directory for backups. */
    backsUp: undefined,

    zombies: names(),
    planIsOpen: false,
  };
}

/** @type {(world: World, name: string) => boolean} */
const isGone = ({ deleted, held }, name) => deleted.includes(name) && !held.includes(name);

/** @type {(world: World, names: string[]) => string[]} Returns those that are deleted for the first time. */
function remove(world, names) {
  const fresh = names.filter((name) => !world.deleted.includes(name));
  world.deleted.push(...fresh);
  return fresh;
}

/** @param {Plan} plan */
function objectsOf({ contents }) {
  const groups = 'inline' in contents ? contents.inline : [];
  return groups.flatMap(({ lane, wave, objects }) => objects.map(([name, uid]) => ({ lane, wave, name, uid })));
}

/** @type {(world: World, names: string[]) => Result<'checkPlan'>} */
const guard = (world, names) => ({
  refusals: names
    .filter((name) => world.protected.includes(name))
    .map((name) => ({ guard: 'protect-marker', message: `${name} is protected`, object: ref(name) })),
  temporalFlags: [],
});

/** @type {(name: string, details: Pick<Hold['blocker'], 'cause'> & Partial<Hold['blocker']>) => Hold['blocker']} */
const blocker = (name, details) => ({
  object: ref(name),
  resource: 'widgets',
  message: `${name} is blocked`,
  evidence: [],
  next: [],
  risks: [],
  namespaces: ['shop'],
  ...details,
});

/** @type {(world: World, round: Round, position: Round['positions'][number]) => [Result<'deleteWave'>['lanes'][number], Hold[]]} */
function runLane(world, { plan, options, exclusions, arrivals }, { lane, wave, diagnose }) {
  /** @param {string} name */
  const isToGo = (name) =>
    !isGone(world, name) && !world.surviving.includes(name) && !exclusions.skipped.includes(uidOf(name));
  const members = objectsOf(plan).filter((one) => one.lane === lane && isToGo(one.name));
  const due = [...members.filter((one) => one.wave <= wave).map(({ name }) => name), ...world.arrivals.filter(isToGo)];
  const unapproved = due.filter((name) => world.arrivals.includes(name) && !arrivals?.approved.includes(uidOf(name)));
  const acted = !options.observeOnly && unapproved.length === 0 && remove(world, due).length > 0;
  const waiting = due.filter(isToGo);

  /** @type {Hold[]} */
  const holds = (diagnose ? waiting.filter((name) => world.deleted.includes(name)) : []).map((name) => ({
    blocker: blocker(name, { cause: 'finalizer-pending', finalizer: FINALIZER, mayLeak: 'what it stands for' }),
    lanes: [lane],
    holdsUp: [uidOf(name)],
  }));
  if (unapproved[0]) {
    const uids = unapproved.map(uidOf);
    const asked = blocker(unapproved[0], { cause: 'approval-needed', plan: ARRIVALS_DIGEST });
    holds.push({ blocker: asked, lanes: [lane], holdsUp: uids, approval: { plan: ARRIVALS_DIGEST, uids } });
  }
  const later = members.find((one) => one.wave > wave);
  const result = {
    lane,
    next: later && { wave: later.wave, counts: { Widget: 1 } },
    acted,
    swept: false,
    accepted: false,
    waiting: waiting.length,
    watch: waiting.map(pinned),
    weight: members.filter(({ name }) => isToGo(name)).length,
    blocked: holds.length > 0,
    overflows: false,
  };
  return [result, holds];
}

/** @type {(world: World, objects: { name: string, uid: string }[]) => Result<'releaseFinalizer'>} */
function release(world, objects) {
  const released = objects.filter(({ name }) => world.held.includes(name)).map(({ uid }) => uid);
  world.held = world.held.filter((name) => !objects.some((one) => one.name === name));
  return { released, absent: objects.map(({ uid }) => uid).filter((uid) => !released.includes(uid)), refused: [] };
}

/** @type {(world: World, name: string) => Result<'readHolder'>} */
function holderOf(world, name) {
  if (world.written.includes(name)) return { uid: `new-${name}`, ours: true, terminating: false };
  return isGone(world, name) ? undefined : { uid: uidOf(name), ours: false, terminating: world.deleted.includes(name) };
}

/** @type {(world: World) => NonNullable<Result<'planPrune'>>} */
export function prunePlanOf(world) {
  const { waves, resources = [], excess, partial = false } = world.prune;
  const names = waves?.flat() ?? resources.filter((name) => !isGone(world, name));
  return {
    digest: digestOf(names),
    work: waves
      ? { sealed: planOf(waves), options: { ...OPTIONS, pruning: { selector: 'app=shop' } } }
      : { resources: names.map(ref) },
    owned: names.length,
    doomed: names.length,
    names,
    excess,
    refusals: waves ? [] : guard(world, names).refusals,
    kept: [],
    keptCount: 0,
    ignored: [],
    unverified: [],
    partial,
  };
}

/**
 * @param {World} world
 * @returns {Activities & NotifyActivities}
 */
export const createFakes = (world) => ({
  checkPlan: async (plan) => ({
    ...guard(
      world,
      objectsOf(plan).map(({ name }) => name),
    ),
    backsUp: world.backsUp,
  }),
  backUp: async () => '/backups/widgets.yaml',
  keepVolumes: async () => true,
  async deleteWave(round) {
    const nothing = { lanes: [], holds: [], moreBlockers: 0, newestDeletion: '', unverified: [] };
    const found = world.arrivals
      .filter((name) => !round.arrivals?.found.some(([uid]) => uid === uidOf(name)))
      .map((name) => ({ uid: uidOf(name), object: ref(name), status: /** @type {const} */ ('data') }));
    if (found.length > 0 && !round.arrivals?.deferred) return { ...nothing, arrivals: found };
    const lanes = round.positions.map((position) => runLane(world, round, position));
    return {
      ...nothing,
      lanes: lanes.map(([one]) => one),
      holds: lanes.flatMap(([, holds]) => holds),
      arrivals: found,
    };
  },
  waitUntilGone: async ({ lanes }) =>
    lanes.map(({ lane, objects }) => ({ lane, gone: objects.every(({ name }) => isGone(world, name)) })),
  async runHook({ hook: { object }, uid }) {
    if (uid === undefined) world.hooksRun.push(object.name);
    const isRunning = uid === undefined || world.held.includes(object.name);
    const ending = world.failing.includes(object.name) ? 'failed' : 'succeeded';
    return { state: isRunning ? 'running' : ending, uid: uidOf(object.name), evidence: [] };
  },
  deleteHooks: async (objects) =>
    remove(
      world,
      objects.map(({ name }) => name),
    ).map(uidOf),
  stopGitOps: async () => [{ object: ref('site'), action: 'suspended' }],
  findLeaks: async () => ({
    leftovers: world.leaks.map((name) => ({ object: ref(name), why: 'it came later' })),
    unverified: [],
  }),
  findHeld: async () => world.held.map(pinned),
  releaseFinalizer: async (_finalizer, objects) => release(world, objects),
  forceDeletePods: async (pods) => release(world, pods),
  async verifyPlan(plan, { skipped }) {
    /** @param {string} name */
    const fateOf = (name) => {
      if (world.unreadable.includes(name)) return 'unverified';
      if (!isGone(world, name)) return 'left';
      return world.recreated.includes(name) ? 'replaced' : 'deleted';
    };
    const names = objectsOf(plan).map(({ name }) => name);
    /** @param {ReturnType<typeof fateOf>} fate */
    const those = (fate) => names.filter((name) => fateOf(name) === fate).map(ref);
    return {
      counts: {
        deleted: those('deleted').length,
        replaced: those('replaced').length,
        left: those('left').length,
        unverified: those('unverified').length,
      },
      leftovers: those('left').map((object) => ({ object, why: skipped.includes(object.uid) ? 'skipped' : 'there' })),
      replaced: those('replaced'),
      unverified: those('unverified').map(({ name }) => ({ what: `that ${name} is gone`, why: 'forbidden' })),
      fates: names.map((name) => fateOf(name)[0]).join(''),
    };
  },
  isPlanOpen: async () => world.planIsOpen,

  planPrune: async (_job, unlessExcessive) => (unlessExcessive && world.prune.excess ? undefined : prunePlanOf(world)),
  recheckObjects: async () => world.spared.map(uidOf),
  async deleteResources({ trigger }, resources, { fates }) {
    for (const { name, uid } of resources) {
      if (world.spared.includes(name)) fates[uid] = { is: 'kept', why: 'desired again' };
      else if (world.failing.includes(name)) fates[uid] = { is: 'failed', why: 'the cloud refused' };
      else {
        remove(world, [name]);
        fates[uid] = { is: 'deleted' };
      }
    }
    const failed = resources.filter(({ uid }) => fates[uid]?.is === 'failed');
    const holds = trigger && failed.map((object) => ({ object, why: 'the cloud refused' }));
    return { progress: { fates, deleted: world.deleted.length, holds }, interrupted: false };
  },

  checkReplacements: async (olds) =>
    guard(
      world,
      olds.map(({ name }) => name),
    ),
  async writeReplacement({ replacement: { action, address } }) {
    const { name } = address;
    if (world.rejected.includes(name))
      return { next: 'blocked', blocker: blocker(name, { cause: 'manifest-rejected' }) };
    if (action === 'recreate' && !isGone(world, name))
      return { next: 'delete', uid: uidOf(name), plan: planOf(world.removals[name] ?? [[name]]), options: {} };
    world.written.push(name);
    const state = /** @type {const} */ ({
      keep: 'unchanged',
      create: 'created',
      update: 'updated',
      recreate: 'recreated',
    });
    return { next: 'done', state: state[action], uid: `new-${name}` };
  },
  readHolder: async ({ name }) => holderOf(world, name),
  readHolders: async (addresses) => addresses.map(({ name }) => holderOf(world, name) ?? null),
  watchRollouts: async ({ objects }) =>
    objects.map(({ object }) =>
      world.unready.includes(object.name) ? { state: 'waiting', progress: '0 of 1', evidence: [] } : { state: 'ready' },
    ),
  discardManifests: async () => undefined,

  readTrigger: async () => world.trigger,
  async runCleanup(job, carried) {
    const tally = { ...carried, failed: [], failures: 0, verdict: world.verdict };
    if (world.trigger !== job.trigger) return { found: world.trigger, tally };
    if (world.failing.length > 0 && job.rule.cleanup.type !== 'prune') {
      const failed = world.failing.map((name) => ({ object: ref(name), why: 'it cannot be changed' }));
      const details = [{ ...tally, failed, failures: failed.length, sawFinalizer: true }];
      throw ApplicationFailure.create({ message: 'Not all was cleaned up', details });
    }
    const waves = world.dependants.find((pass) => pass.flat().some((name) => !isGone(world, name)));
    return { found: job.trigger, tally: { ...tally, sawFinalizer: true }, plan: waves && planOf(waves) };
  },
  async releaseForRule(job) {
    if (world.trigger !== job.trigger) return { found: world.trigger };
    world.trigger = 'released';
    return { released: true };
  },
  announceBlocked: async () => {},
  markAborted: async () => {},

  findZombies: async () => ({ zombies: world.zombies.map(zombie), spared: [], unverified: [], plan: 'zombies' }),
  async deleteZombies(_rule, zombies) {
    const names = zombies.map(({ name }) => name);
    const failed = names.filter((name) => world.failing.includes(name));
    const spared = [...failed, ...names.filter((name) => world.spared.includes(name))];
    const going = remove(
      world,
      names.filter((name) => !spared.includes(name)),
    );
    return {
      going: going.length > 0 ? planOf([going]) : undefined,
      failures: failed.length,
      spared: spared.map((name) => ({ object: ref(name), why: 'not deleted' })),
      unverified: [],
    };
  },
  spareZombies: async () => {},

  deliverNotice: async () => {},
});
