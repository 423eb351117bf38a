import { setTimeout as sleep } from 'node:timers/promises';

const RESTART_MS = 500;
export const WORKERS = ['worker 1', 'worker 2'];

/** Keeps one process of the product running, as a Deployment would. */
function keepRunning(start, readyLine, { signal, crashes }) {
  let current, announce;
  let ready = new Promise((resolve) => (announce = resolve));
  void (async () => {
    while (!signal.aborted) {
      const life = { wasReady: false };
      const onLine = (line) => {
        if (life.wasReady || !line.includes(readyLine)) return;
        life.wasReady = true;
        announce();
      };
      current = Object.assign(life, start({ onLine }));
      const { code, signal: ending, stderr } = await life.exited;
      // A process may refuse to start during an outage. Once it is ready, it has to sit one out.
      if (life.wasReady && !life.killed && !signal.aborted) {
        crashes.push(`after "${readyLine}" it ended with ${ending ?? code}: ${stderr.slice(-600)}`);
        ready = new Promise((resolve) => (announce = resolve));
      }
      await sleep(RESTART_MS);
    }
  })();
  return {
    ready: () => ready,
    async kill() {
      ready = new Promise((resolve) => (announce = resolve));
      current.killed = true;
      await current.kill('SIGKILL');
    },
  };
}

function keepServing(kill, start) {
  let ready = Promise.resolve();
  return {
    ready: () => ready,
    async kill(downMs) {
      await kill();
      ready = sleep(downMs).then(start);
      // Whoever waits for it next hears of a failure.
      ready.catch(() => {});
    },
  };
}

/** An outage lasts from the kill until the victim is ready again. */
function notingOutages(victim, outages) {
  async function kill(downMs) {
    const outage = { what: victim.id ?? victim.name, from: Date.now() };
    outages.push(outage);
    await victim.kill(downMs);
    victim.ready().then(
      () => (outage.to = Date.now()),
      () => {},
    );
  }
  return { ...victim, kill };
}

/** Starts two workers and a watcher. Returns all that may be killed, each of which comes back by itself. */
export function startServices({ lab, spawnProduct, config, signal, facts }) {
  const crashes = [];
  const product = (command, readyLine) =>
    keepRunning((options) => spawnProduct([command, '--config', config], options), readyLine, { signal, crashes });
  const victims = [
    ...WORKERS.map((id, index) => ({ name: 'worker', id, weight: 3 - index, ...product('worker', 'worker ready') })),
    { name: 'watcher', weight: 2, ...product('watch', 'watcher ready') },
    { name: 'Temporal', weight: 2, ...keepServing(lab.killTemporal, lab.startTemporal) },
    { name: 'API server', weight: 1, ...keepServing(lab.killApiServer, () => restartApiServer(lab)) },
  ].map((victim) => notingOutages(victim, facts.outages));
  return { victims, crashes, ready: () => Promise.all(victims.map(({ ready }) => ready())) };
}

/** A kill can fall between the two writes of a pod's deletion. The lab has no pod garbage collector to finish that. */
async function restartApiServer({ startApiServer, kube }) {
  await startApiServer();
  const pods = await kube.list('v1', 'Pod');
  for (const pod of pods.filter(({ metadata }) => metadata.deletionGracePeriodSeconds === 0))
    await kube.delete(pod, { preconditions: { uid: pod.metadata.uid } });
}
