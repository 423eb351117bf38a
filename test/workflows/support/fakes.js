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

    zombies: names(),
    planIsOpen: false,
  };
}

/** @type {(world: World, name: string) => boolean} */
const isGone = ({ deleted, held }, name) => deleted.includes(name) && !held.includes(name);

/** @type {(world: World, names: string[]) => string[]} Returns those that are deleted for the first time. */
function remove(snapshot, names) {
  const fresh = names.filter((name) => !snapshot.deleted.includes(name));
  snapshot.deleted.push(...fresh);
  return fresh;
}

/** @param {Plan} plan */
function objectsOf({ contents }) {
  const groups = 'inline' in contents ? contents.inline : [];
  return groups.flatMap(({ lane, wave, objects }) => objects.map(([name, uid]) => ({ lane, wave, name, uid })));
}

/** @type {(world: World, names: string[]) => Result<'checkPlan'>} */
const guard = (snapshot, names) => ({
  refusals: names
    .filter((name) => snapshot.protected.includes(name))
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
function runLane(snapshot, { plan, options, exclusions, arrivals }, { lane, wave, diagnose }) {
  /** @param {string} name */
  const isToGo = (name) =>
    !isGone(snapshot, name) && !snapshot.surviving.includes(name) && !exclusions.skipped.includes(uidOf(name));
  const members = objectsOf(plan).filter((one) => one.lane === lane && isToGo(one.name));
  const due = [...members.filter((one) => one.wave <= wave).map(({ name }) => name), ...snapshot.arrivals.filter(isToGo)];
  const unapproved = due.filter((name) => snapshot.arrivals.includes(name) && !arrivals?.approved.includes(uidOf(name)));
  const acted = !options.observeOnly && unapproved.length === 0 && remove(snapshot, due).length > 0;
  const waiting = due.filter(isToGo);

  /** @type {Hold[]} */
  const holds = (diagnose ? waiting.filter((name) => snapshot.deleted.includes(name)) : []).map((name) => ({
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
function release(snapshot, objects) {
  const released = objects.filter(({ name }) => snapshot.held.includes(name)).map(({ uid }) => uid);
  snapshot.held = snapshot.held.filter((name) => !objects.some((one) => one.name === name));
  return { released, absent: objects.map(({ uid }) => uid).filter((uid) => !released.includes(uid)), refused: [] };
}

/** @type {(world: World, name: string) => Result<'readHolder'>} */
function holderOf(snapshot, name) {
  if (snapshot.written.includes(name)) return { uid: `new-${name}`, ours: true, terminating: false };
  return isGone(snapshot, name) ? undefined : { uid: uidOf(name), ours: false, terminating: snapshot.deleted.includes(name) };
}

/** @type {(world: World) => NonNullable<Result<'planPrune'>>} */
export function prunePlanOf(snapshot) {
  const { waves, resources = [], excess, partial = false } = snapshot.prune;
  const names = waves?.flat() ?? resources.filter((name) => !isGone(snapshot, name));
  return {
    digest: digestOf(names),
    work: waves
      ? { sealed: planOf(waves), options: { ...OPTIONS, pruning: { selector: 'app=shop' } } }
      : { resources: names.map(ref) },
    owned: names.length,
    doomed: names.length,
    names,
    excess,
    refusals: waves ? [] : guard(snapshot, names).refusals,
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
export const createFakes = (snapshot) => ({
  checkPlan: async (plan) =>
    guard(
      snapshot,
      objectsOf(plan).map(({ name }) => name),
    ),
  async deleteWave(round) {
    const nothing = { lanes: [], holds: [], moreBlockers: 0, newestDeletion: '', unverified: [] };
    const found = snapshot.arrivals
      .filter((name) => !round.arrivals?.found.some(([uid]) => uid === uidOf(name)))
      .map((name) => ({ uid: uidOf(name), object: ref(name), status: /** @type {const} */ ('data') }));
    if (found.length > 0 && !round.arrivals?.deferred) return { ...nothing, arrivals: found };
    const lanes = round.positions.map((position) => runLane(snapshot, round, position));
    return {
      ...nothing,
      lanes: lanes.map(([one]) => one),
      holds: lanes.flatMap(([, holds]) => holds),
      arrivals: found,
    };
  },
  waitUntilGone: async ({ lanes }) =>
    lanes.map(({ lane, objects }) => ({ lane, gone: objects.every(({ name }) => isGone(snapshot, name)) })),
  findHeld: async () => snapshot.held.map(pinned),
  releaseFinalizer: async (_finalizer, objects) => release(snapshot, objects),
  forceDeletePods: async (pods) => release(snapshot, pods),
  async verifyPlan(plan, { skipped }) {
    /** @param {string} name */
    const fateOf = (name) => {
      if (snapshot.unreadable.includes(name)) return 'unverified';
      if (!isGone(snapshot, name)) return 'left';
      return snapshot.recreated.includes(name) ? 'replaced' : 'deleted';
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
  isPlanOpen: async () => snapshot.planIsOpen,

  planPrune: async (_job, unlessExcessive) => (unlessExcessive && snapshot.prune.excess ? undefined : prunePlanOf(snapshot)),
  recheckObjects: async () => snapshot.spared.map(uidOf),
  async deleteResources({ trigger }, resources, { fates }) {
    for (const { name, uid } of resources) {
      if (snapshot.spared.includes(name)) fates[uid] = { is: 'kept', why: 'desired again' };
      else if (snapshot.failing.includes(name)) fates[uid] = { is: 'failed', why: 'the cloud refused' };
      else {
        remove(snapshot, [name]);
        fates[uid] = { is: 'deleted' };
      }
    }
    const failed = resources.filter(({ uid }) => fates[uid]?.is === 'failed');
    const holds = trigger && failed.map((object) => ({ object, why: 'the cloud refused' }));
    return { progress: { fates, deleted: snapshot.deleted.length, holds }, interrupted: false };
  },

  checkReplacements: async (olds) =>
    guard(
      snapshot,
      olds.map(({ name }) => name),
    ),
  async writeReplacement({ replacement: { action, address } }) {
    const { name } = address;
    if (snapshot.rejected.includes(name))
      return { next: 'blocked', blocker: blocker(name, { cause: 'manifest-rejected' }) };
    if (action === 'recreate' && !isGone(snapshot, name))
      return { next: 'delete', uid: uidOf(name), plan: planOf(snapshot.removals[name] ?? [[name]]), options: {} };
    snapshot.written.push(name);
    const state = /** @type {const} */ ({
      keep: 'unchanged',
      create: 'created',
      update: 'updated',
      recreate: 'recreated',
    });
    return { next: 'done', state: state[action], uid: `new-${name}` };
  },
  readHolder: async ({ name }) => holderOf(snapshot, name),
  readHolders: async (addresses) => addresses.map(({ name }) => holderOf(snapshot, name) ?? null),
  watchRollouts: async ({ objects }) =>
    objects.map(({ object }) =>
      snapshot.unready.includes(object.name) ? { state: 'waiting', progress: '0 of 1', evidence: [] } : { state: 'ready' },
    ),
  discardManifests: async () => undefined,

  readTrigger: async () => snapshot.trigger,
  async runCleanup(job, carried) {
    const tally = { ...carried, failed: [], failures: 0, verdict: snapshot.verdict };
    if (snapshot.trigger !== job.trigger) return { found: snapshot.trigger, tally };
    if (snapshot.failing.length > 0 && job.rule.cleanup.type !== 'prune') {
      const failed = snapshot.failing.map((name) => ({ object: ref(name), why: 'it cannot be changed' }));
      const details = [{ ...tally, failed, failures: failed.length, sawFinalizer: true }];
      throw ApplicationFailure.create({ message: 'Not all was cleaned up', details });
    }
    const waves = snapshot.dependants.find((pass) => pass.flat().some((name) => !isGone(snapshot, name)));
    return { found: job.trigger, tally: { ...tally, sawFinalizer: true }, plan: waves && planOf(waves) };
  },
  async releaseForRule(job) {
    if (snapshot.trigger !== job.trigger) return { found: snapshot.trigger };
    snapshot.trigger = 'released';
    return { released: true };
  },
  announceBlocked: async () => {},
  markAborted: async () => {},

  findZombies: async () => ({ zombies: snapshot.zombies.map(zombie), spared: [], unverified: [], plan: 'zombies' }),
  async deleteZombies(_rule, zombies) {
    const names = zombies.map(({ name }) => name);
    const failed = names.filter((name) => snapshot.failing.includes(name));
    const spared = [...failed, ...names.filter((name) => snapshot.spared.includes(name))];
    const going = remove(
      snapshot,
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
