// Scenes as on a server, in one state directory. Commands finish the first group, and `up` the second.
import { createRequire } from 'node:module';
import { createShop } from '../lab/pruning.js';
import { HOLD } from '../lab/signalling.js';
import { untilTerminating } from '../lab/stuck.js';
import { untilEnded } from '../lab/teardowns.js';
import { workflowFor, writeConfig } from '../lab/watching.js';
import { until } from '../lab/index.js';
import {
  firstId,
  heldDelete,
  heldPrune,
  heldReplace,
  heldTenant,
  letGo,
  RELEASE,
  survivors,
  trigger,
} from './steps.js';

export async function prepareLocal(lab) {
  const [tenant, shop] = await Promise.all([heldTenant(lab), createShop(lab)]);
  const prune = [{ name: 'local', every: '3650d', provider: shop.provider }];
  return { tenant, shop, config: writeConfig(lab, { rules: [tenant.rule], prune }) };
}

/** `build` beside a running `up`, with a client of the local server. */
export async function startUp(build, config) {
  const up = build.spawnTeardown(['up', '--config', config]);
  const [, address] = await up.waitForOutput(/Temporal: (\S+)/);
  await up.waitForOutput(/watcher ready/);
  const { Client, Connection } = createRequire(import.meta.url)('@temporalio/client');
  const client = new Client({ connection: Connection.lazy({ address }) });
  build.onStop(() => client.connection.close());
  return { ...build, up, temporalClient: () => client };
}

/** Presses Ctrl-C once the command's teardown is blocked, and returns its ID. */
async function pause(old, args) {
  const command = old.spawnTeardown([...args, '--yes', '-o', 'json']);
  await command.waitForOutput(/finalizer-pending/);
  const { json } = await command.kill('SIGINT');
  expect(json).toMatchObject({ outcome: 'blocked', paused: true });
  return json.id;
}

export const COMMAND_SCENES = {
  async 'release resumes a paused delete'(old) {
    const { objects, args } = await heldDelete(old);
    const id = await pause(old, args);
    return {
      async finish(today) {
        expect(await survivors(today, objects)).toHaveLength(2);
        expect(await today.finish('release', id, ...RELEASE)).toMatchObject({
          outcome: 'forced',
          receipt: { counts: { deleted: 2, released: 1 } },
        });
        expect(await survivors(today, objects)).toEqual([]);
      },
    };
  },

  async 'the same command resumes a paused prune'(old) {
    const { shop, held, args } = await heldPrune(old);
    const id = await pause(old, args);
    return {
      async finish(today) {
        await letGo(today, held);
        expect(await shop.names()).toEqual(['stale', 'wanted']);
        expect(await today.finish(...args, '--yes')).toMatchObject({
          id,
          outcome: 'clean',
          receipt: { counts: { deleted: 2 } },
        });
        expect(await shop.names()).toEqual(['wanted']);
      },
    };
  },

  async 'the same command resumes a paused replacement, and brings a new flag to it'(old) {
    const { args, secrets } = await heldReplace(old);
    const id = await pause(old, args);
    return {
      async finish(today) {
        expect(await today.finish(...args, '--yes', '--release-finalizer', HOLD)).toMatchObject({
          id,
          outcome: 'forced',
          replacements: [{ state: 'recreated' }],
        });
        expect(await secrets()).toEqual({ login: 'after' });
      },
    };
  },
};

export const UP_SCENES = {
  async 'up goes on with a cleanup that the watcher started'(old, { tenant: { tenant, held, secret } }) {
    await old.kube.delete(tenant);
    const id = await workflowFor(old, tenant);
    await untilTerminating(old, held);
    return {
      async finish(today) {
        expect(await survivors(today, [tenant, secret])).toHaveLength(2);
        await letGo(today, held);
        await untilEnded(today, id);
        expect(await today.run('status', id)).toMatchObject({ outcome: 'clean', receipt: { leftovers: [] } });
        expect(await survivors(today, [tenant, held, secret])).toEqual([]);
      },
    };
  },

  async 'a Schedule of the release starts runs under up'(old, { shop }) {
    const schedule = (build) =>
      build.temporalClient().schedule.getHandle(`teardown-schedule:${build.clusterId}:prune:local`).describe();
    const { info } = await until('the Schedule', () => schedule(old));
    return {
      async finish(today) {
        expect((await schedule(today)).info.createdAt).toEqual(info.createdAt);
        await trigger(today.temporalClient(), today, 'local');
        const id = await firstId(today.temporalClient(), "WorkflowId STARTS_WITH 'prune:local'");
        expect(await untilEnded(today, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 1 } } });
        expect(await shop.names()).toEqual(['wanted']);
      },
    };
  },
};
