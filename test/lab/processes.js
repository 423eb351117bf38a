import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Hopeless, until } from './until.js';

const REAPER = fileURLToPath(new URL('reaper.js', import.meta.url));
const SERVER_LOG_LIMIT = 200_000;

/** Starts the lab's child processes. They and `dir` last until `stop`, or until this process ends. */
export function superviseProcesses(dir, baseEnv) {
  const reaper = spawn(process.execPath, [REAPER, dir], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  const reaped = once(reaper, 'exit');
  let stopped = false;

  function start(command, args, { env, input, interactive, cwd = dir, keep = Infinity, onLine } = {}) {
    if (stopped) throw new Error(`Cannot run ${basename(command)}: the lab has stopped`);
    // A process group of its own lets the reaper end its children too. Node leaves out undefined variables.
    const child = spawn(command, args, { cwd, env: { ...baseEnv, ...env }, detached: true });
    const tellReaper = (change) => child.pid && !stopped && reaper.stdin.write(`${change} ${child.pid}\n`);
    tellReaper('started');
    child.once('close', () => tellReaper('ended'));
    // A command may exit without reading its input.
    child.stdin.on('error', () => {});
    if (!interactive) child.stdin.end(input);
    for (const stream of onLine ? [child.stdout, child.stderr] : []) createInterface(stream).on('line', onLine);
    return observe(child, [basename(command), ...args].join(' '), keep);
  }

  /** Resolves once `isReady` holds. Only the end of a server's log is kept. */
  async function startServer(command, args, isReady, { env } = {}) {
    const server = start(command, args, { env, keep: SERVER_LOG_LIMIT });
    await server.waitFor(`${basename(command)} to be ready`, isReady);
    return server;
  }

  async function stop() {
    stopped = true;
    reaper.stdin.end();
    await reaped;
  }

  return { start, startServer, stop };
}

function observe(child, commandLine, keep) {
  const stdout = collect(child.stdout, keep);
  const stderr = collect(child.stderr, keep);
  let ending;
  const exited = new Promise((resolve, reject) => {
    child.once('error', reject).once('close', (code, signal) => {
      ending = signal ?? `code ${code}`;
      resolve(resultOf({ code, signal, stdout: stdout(), stderr: stderr() }, commandLine));
    });
  });
  // A failure to start reaches whoever waits, and is not an unhandled rejection before that.
  exited.catch((error) => (ending = error.message));

  async function waitFor(description, condition, options) {
    try {
      return await until(
        description,
        async () => {
          if (!ending) return condition();
          const lastChance = await Promise.resolve()
            .then(condition)
            .catch(() => undefined);
          if (lastChance) return lastChance;
          throw new Hopeless(`the process ended with ${ending}`);
        },
        options,
      );
    } catch (cause) {
      const output = `${stdout().slice(-4000)}${stderr().slice(-4000)}`;
      throw new Error(`${cause.message}\n$ ${commandLine}\n${output}`, { cause });
    }
  }

  return {
    pid: child.pid,
    stdout,
    stderr,
    exited,
    type: (text) => child.stdin.write(text),
    waitFor,
    waitForOutput: (pattern, options) =>
      waitFor(`output matching ${pattern}`, () => stdout().match(pattern) ?? stderr().match(pattern), options),
    kill(signal = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}

function collect(stream, keep) {
  let text = '';
  stream.setEncoding('utf8').on('data', (chunk) => {
    text += chunk;
    if (text.length > 2 * keep) text = text.slice(-keep);
  });
  return () => text;
}

function resultOf(result, commandLine) {
  // Not enumerable, so that printing or comparing a result never parses it.
  return Object.defineProperty(result, 'json', {
    get() {
      try {
        return JSON.parse(result.stdout);
      } catch (cause) {
        throw new Error(`No JSON from ${commandLine} (exit ${result.code})\n${result.stdout}${result.stderr}`, {
          cause,
        });
      }
    },
  });
}
