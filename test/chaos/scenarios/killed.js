import { HOLD } from '../../lab/signalling.js';
import { CONFIRMED, STARTED } from '../commands.js';
import { selection } from './deletes.js';
import { dropFinalizer } from './rival.js';

/** A command is killed as it starts its teardown, and again as it follows. The third time it sees the end. */
export async function killedCommand(scene) {
  const { map, args } = await selection(scene);
  const objects = await scene.createAll('doomed', [map('slow', { finalizers: [HOLD] }), map('later')]);
  const run = (options) => scene.commands.run([...args, '--yes', '-o', 'json'], { ownProcess: true, ...options });

  for (const after of [CONFIRMED, STARTED]) {
    const kill = { after, delayMs: scene.random.below(100) };
    await scene.persist('a command to be killed', async () => (await run({ kill })).signal === 'SIGKILL');
  }
  const onLine = (line) => STARTED.test(line) && dropFinalizer(scene, objects[0], HOLD).catch(() => {});
  const { id, outcome } = await scene.persist('the command to see the end', async () => {
    const result = await run({ onLine });
    if (result.code !== 0) throw new Error(`exit ${result.code}: ${result.stderr.slice(-400)}`);
    return result.json;
  });
  const uids = objects.map(({ metadata }) => metadata.uid);
  if (outcome === 'clean') scene.facts.cleanExits.push({ command: args.join(' '), uids, at: Date.now() });
  scene.expect(id, ['clean'], { gone: objects, left: [] });
}
