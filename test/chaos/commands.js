import { fork } from 'node:child_process';
import { join } from 'node:path';

// A command leaves its connections to the end of its process.
const COMMANDS_PER_CALLER = 40;

/** What a command prints just before it starts its workflow, and just after. */
export const CONFIRMED = /^Cluster: /;
export const STARTED = /^(Started|Attached to) /;

/** The ways to run the product. All of them go through the proxy, and all that they print is kept in `logs`. */
export function createCommands({ lab, dist, kubeconfig, receiver }) {
  const env = { KUBECONFIG: kubeconfig, TEARDOWN_LOG_LEVEL: 'debug', TEARDOWN_WEBHOOK_URL: receiver.url };
  const logs = [{ name: 'webhook', read: receiver.read }];
  const counts = { 'own process': 0, 'shared process': 0 };
  const callers = [];
  const killed = [];

  function spawnProduct(args, options) {
    const child = lab.spawn(process.execPath, [join(dist, 'starters/cli/main.js'), ...args], { ...options, env });
    logs.push({ name: `${args[0]}-${child.pid}`, read: () => child.stdout() + child.stderr() });
    return child;
  }

  /** `kill` sends SIGKILL `delayMs` after the line that matches `after`, or after the start. */
  async function runInOwnProcess(args, { kill, onLine }) {
    const from = Date.now();
    const killSoon = () => setTimeout(() => child.kill('SIGKILL'), kill.delayMs);
    const child = spawnProduct(args, { onLine: kill ? (line) => kill.after?.test(line) && killSoon() : onLine });
    if (kill && !kill.after) killSoon();
    const result = await child.exited;
    if (kill && result.signal === 'SIGKILL') killed.push({ verb: args[0], from, to: Date.now() });
    return result;
  }

  function startCaller() {
    const options = { cwd: lab.dir, env: { ...lab.env, ...env }, silent: true, execArgv: [] };
    const child = fork(new URL('caller.js', import.meta.url), [dist], options);
    const waiting = new Map();
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
    logs.push({ name: `caller-${child.pid}`, read: () => output });
    const caller = {
      child,
      sent: 0,
      run: (args) =>
        new Promise((resolve) => {
          waiting.set(++caller.sent, resolve);
          child.send({ number: caller.sent, args }, () => {});
        }),
    };
    child.on('message', (result) => {
      output += result.code === 1 ? result.stderr : '';
      waiting.get(result.number)(result);
      waiting.delete(result.number);
      if (caller.sent === COMMANDS_PER_CALLER && waiting.size === 0) child.disconnect();
    });
    child.on('close', (code) => {
      caller.sent = COMMANDS_PER_CALLER;
      for (const resolve of waiting.values()) resolve({ code: code || 1, stdout: '', stderr: output.slice(-2000) });
    });
    return caller;
  }

  lab.onStop(() => callers.forEach(({ child }) => child.kill('SIGKILL')));
  return {
    logs,
    counts,
    killed,
    spawnProduct,
    run(args, { ownProcess, ...options }) {
      counts[ownProcess ? 'own process' : 'shared process']++;
      if (ownProcess) return runInOwnProcess(args, options);
      if ((callers.at(-1)?.sent ?? COMMANDS_PER_CALLER) === COMMANDS_PER_CALLER) callers.push(startCaller());
      return callers.at(-1).run(args);
    },
  };
}
