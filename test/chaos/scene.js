import { setTimeout as sleep } from 'node:timers/promises';
import * as make from '../lab/fixtures.js';
import { CONFIRMED } from './commands.js';
import { cast } from './roles.js';

const SCENES_PER_NAMESPACE = 20;
const OWN_PROCESS_SHARE = 0.15;
const KILLED_SHARE = 0.3;
const LOOK_MS = 100;
const RETRY_MS = 1000;

/**
 * What one scenario acts with. Like a person, it tries again through any outage, and only `signal` ends its waits.
 * What it knows to be true goes into `facts`, for the checker.
 */
export function createScene(world, number, random) {
  const { lab, ledger, commands, facts, signal } = world;
  const { kube } = lab;
  const scene = { ...world, random, name: `s${number}`, waitsFor: 'its turn' };

  async function until(description, condition, pauseMs = LOOK_MS) {
    for (;;) {
      signal.throwIfAborted();
      scene.waitsFor = description;
      try {
        const value = await condition();
        if (value) return value;
      } catch (error) {
        scene.waitsFor = `${description} (${error.message})`;
      }
      await sleep(pauseMs);
    }
  }
  const persist = (description, attempt) => until(description, attempt, RETRY_MS);

  async function create(role, manifest) {
    const stored = await persist(`${manifest.metadata.name} to be created`, () => kube.ensure(cast(role, manifest)));
    await until('the ledger', () => ledger.knows(stored));
    return stored;
  }

  /** `change` gives a merge patch for the object as it is now, or nothing. No other writer's work is overwritten. */
  async function edit(object, change, send = kube.patch) {
    await persist(`an edit of ${object.metadata.name}`, async () => {
      const current = ledger.current(object);
      const patch = current && change(current);
      if (!patch) return true;
      const { resourceVersion } = current.metadata;
      await send(object, { ...patch, metadata: { ...patch.metadata, resourceVersion } });
      return until('the ledger', () => ledger.current(object)?.metadata.resourceVersion !== resourceVersion);
    });
  }

  const isGoing = (object) => !ledger.current(object) || !!ledger.current(object).metadata.deletionTimestamp;

  async function remove(object) {
    const { uid, name } = object.metadata;
    await persist(
      `the deletion of ${name}`,
      async () => isGoing(object) || kube.delete(object, { preconditions: { uid } }),
    );
    await until('the ledger', () => isGoing(object));
  }

  async function command(args) {
    const ownProcess = random.chance(OWN_PROCESS_SHARE);
    // The worst moment for a command that starts a workflow is around that start.
    const moment = args.includes('--yes')
      ? { after: CONFIRMED, delayMs: random.below(200) }
      : { delayMs: random.below(2000) };
    const kill = random.chance(KILLED_SHARE) ? moment : undefined;
    const result = await commands.run([...args, '-o', 'json'], { ownProcess, kill });
    if (result.code !== 0) facts.complaints.push(result.stderr);
    if (result.code !== 0)
      throw new Error(
        `exit ${result.signal ?? result.code}: ${result.stderr.slice(-400)}${result.stdout.slice(0, 600)}`,
      );
    return JSON.parse(result.stdout);
  }

  async function describe(id) {
    const client = lab.temporalClient();
    const { status, memo } = await client.withDeadline(Date.now() + 5000, () =>
      client.workflow.getHandle(id).describe(),
    );
    return { ...memo.report, isOpen: status.name === 'RUNNING' };
  }

  async function findOpen(isWanted) {
    for await (const { workflowId } of lab.temporalClient().workflow.list({ query: "ExecutionStatus='Running'" }))
      if (isWanted(workflowId) && !workflowId.startsWith('notify:')) return workflowId;
  }

  /** Decides whenever the workflow is blocked by `cause` on `object`, until it ends. */
  function decide(id, action, { cause, object, finalizer, asSeen }) {
    const { uid } = object.metadata;
    const scope = { release: ['--uid', uid, '--finalizer', finalizer], skip: ['--uid', uid], abort: [] }[action];
    return persist(`${id} to take its ${action}`, async () => {
      const { isOpen, outcome, blockers } = await describe(id);
      if (!isOpen) return true;
      const due = blockers.find((blocker) => blocker.cause === cause && blocker.object.uid === uid);
      if (!due) throw new Error(`it is ${outcome}: ${blockers.map(({ message }) => message)}`);
      facts.decisions.push({ action, uid, finalizer, at: Date.now() });
      if (!asSeen) return void (await command([action, id, ...scope, '--reason', 'chaos']));
      // The command would read the blockers again, and by then a fault may have given the object another cause.
      const client = lab.temporalClient();
      const args = [{ uid, reason: 'chaos', seen: due.since }];
      await client.withDeadline(Date.now() + 5000, () => client.workflow.getHandle(id).executeUpdate(action, { args }));
    });
  }

  function blockedOrEnded(id, ...causes) {
    return persist(`${id} to be blocked as ${causes.join(' or ')}`, async () => {
      const { isOpen, outcome, blockers } = await describe(id);
      if (!isOpen || blockers.some(({ cause }) => causes.includes(cause))) return true;
      throw new Error(`it is ${outcome}: ${blockers.map(({ message }) => message)}`);
    });
  }

  /** As from the Web UI, since a command would need the credentials that may have lapsed. */
  function recheck(id) {
    const client = lab.temporalClient();
    return persist(`${id} to take a retry`, async () => {
      const send = () => client.workflow.getHandle(id).signal('retry', { by: 'chaos' });
      if ((await describe(id)).isOpen) await client.withDeadline(Date.now() + 5000, send);
      return true;
    });
  }

  return Object.assign(scene, {
    until,
    persist,
    create,
    edit,
    remove,
    isGoing,
    command,
    describe,
    findOpen,
    decide,
    blockedOrEnded,
    recheck,
    /** With these flags, the checker holds a teardown to its --stuck-after. */
    judged: ['--stuck-after', `${facts.stuckAfterMs / 1000}s`],
    createAll: (role, manifests) => Promise.all(manifests.map((manifest) => create(role, manifest))),
    gone: (...objects) =>
      until(`${objects[0].metadata.name} and others to go`, () => !objects.some((one) => ledger.current(one))),
    workflowOf: ({ metadata }) =>
      persist(`a workflow for ${metadata.name}`, () => findOpen((id) => id.includes(metadata.uid))),
    /** Shared with other scenarios, whose objects are all bystanders to each other. */
    async sharedNamespace() {
      const name = `shared-${Math.floor(number / SCENES_PER_NAMESPACE)}`;
      if (!world.namespaces.has(name)) world.namespaces.set(name, create('bystander', make.namespace(name)));
      return (await world.namespaces.get(name)).metadata.name;
    },
    /** Runs a command that starts a workflow, again and again until it succeeds. Returns the workflow's ID. */
    async start(...args) {
      const flags = ['--yes', '--no-wait', ...(args.includes('--stuck-after') ? [] : ['--stuck-after', '3s'])];
      return (await persist(`teardown ${args.join(' ')}`, () => command([...args, ...flags]))).id;
    },
    /**
     * The first workflow with `about` in its ID must end in one of `outcomes`. Its receipt must count the objects in
     * `gone`, and `otherChanges` more, and list those in `left`.
     */
    expect(about, outcomes, { gone = [], left, otherChanges } = {}) {
      const uids = (objects) => objects?.map(({ metadata }) => metadata.uid);
      facts.expectations.push({
        about: about.metadata?.uid ?? about,
        outcomes,
        gone: uids(gone),
        left: uids(left),
        otherChanges,
      });
    },
    /** The product may release `finalizer` once each of `needs` is met, and no sooner. */
    owes: (object, finalizer, needs) => void facts.duties.push({ uid: object.metadata.uid, finalizer, needs }),
  });
}
