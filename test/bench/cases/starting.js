import assert from 'node:assert/strict';
import { compared } from '../rows.js';
import { createNamespace, seed } from '../seeding.js';
import { succeeding } from '../stage.js';
import { checkNothingLeft } from './deleting.js';

/** The floor is a Node process that does nothing. With `before`, another build takes turns with this one. */
export async function startUp(stage, { before }) {
  const { lab } = stage;
  const builds = Object.entries({ now: stage.cli, ...(before && { before }) });
  const node = (args, options) => succeeding(lab.spawn(process.execPath, args, options).exited);
  const forEachBuild = (what, run) =>
    Object.fromEntries(builds.map(([build, cli]) => [`${what} ${build}`, (work) => run(cli, build, work)]));

  const help = async (cli) => assert.match((await node([cli, '--help'])).stdout, /Usage:/);
  async function deleteLocally(cli, build, targets) {
    // Each build has a local server's files and caches of its own.
    const env = {
      XDG_STATE_HOME: `${lab.env.XDG_STATE_HOME}/${build}`,
      XDG_CACHE_HOME: `${lab.env.XDG_CACHE_HOME}/${build}`,
    };
    const { json } = await node([cli, 'delete', ...targets, '--local', '--yes', '-o', 'json'], { env });
    assert.deepEqual([json.outcome, json.receipt.counts.deleted], ['clean', 1]);
  }
  async function seedOne() {
    const { name: namespace } = await createNamespace(lab);
    const [{ name }] = await seed(lab, 'configmaps', namespace, 1);
    return [`configmap/${name}`, '-n', namespace];
  }

  // The very first run creates the local server's database.
  for (const [build, cli] of builds) await deleteLocally(cli, build, await seedOne());
  const times = {
    ...(await stage.race({ contenders: { ...forEachBuild('help', help), node: () => node(['-e', '']) } })),
    ...(await stage.race({
      prepare: seedOne,
      contenders: forEachBuild('local', deleteLocally),
      check: () => checkNothingLeft(lab),
    })),
  };
  const rowFor = (work, what) =>
    before
      ? compared(work, times[`${what} now`], ['the other build', times[`${what} before`]], { floor: times.node })
      : { work, unit: 's', ours: times[`${what} now`], floor: times.node };
  return [rowFor('`teardown --help`', 'help'), rowFor('Deleting one object in local mode', 'local')];
}
