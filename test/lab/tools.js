import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import lockfile from 'proper-lockfile';

const exec = promisify(execFile);
const CACHE = fileURLToPath(new URL('../../.cache/tools', import.meta.url));
const INSTALLERS = ['micromamba', 'mamba', 'conda'];
const CHANNEL = ['--override-channels', '-c', 'conda-forge'];

// kubectl supports one minor version of skew, so nothing older than 1.33 goes with the pinned server.
const kubernetes = { pin: 'kubernetes-server=1.34.3', probe: ['--version'], version: /v(\d+)\.(\d+)/, oldest: [1, 33] };
const SERVERS = {
  etcd: { pin: 'etcd=3.4.16', probe: ['--version'], version: /Version: (\d+)\.(\d+)/, oldest: [3, 4] },
  'kube-apiserver': kubernetes,
  'kube-controller-manager': kubernetes,
  kubectl: { ...kubernetes, pin: 'kubernetes-client=1.34.3', probe: ['version', '--client'] },
  temporal: { pin: 'temporalio-cli=1.7.0', probe: ['--version'], version: /Server (\d+)\.(\d+)/, oldest: [1, 31] },
};

// The others are installed only for the tests that ask for them.
const TOOLS = {
  ...SERVERS,
  // moto cannot say its version, so any on PATH is taken.
  moto_server: { pin: 'moto=5.1.22', also: ['flask', 'flask-cors'] },
  node20: { pin: 'nodejs=20.20.2', program: 'node' },
  node24: { pin: 'nodejs=24.16.0', program: 'node' },
  helm: { pin: 'kubernetes-helm=4.2.0', probe: ['version', '--short'], version: /v(\d+)\.(\d+)/, oldest: [3, 15] },
  flux: { pin: 'flux=2.8.8', probe: ['--version'], version: /(\d+)\.(\d+)/, oldest: [2, 8] },
  'docker-compose': { pin: 'docker-compose=5.5.1', probe: ['version'], version: /(\d+)\.(\d+)/, oldest: [2, 24] },
};

/** Maps each program's name to its path: from an earlier install, from PATH, or newly installed from conda-forge. */
export async function findTools(names = Object.keys(SERVERS)) {
  const found = await Promise.all(names.map(async (name) => [name, cached(name) ?? (await workingOnPath(name))]));
  const missing = found.filter(([, path]) => !path).map(([name]) => name);
  if (missing.length > 0) await install(missing);
  return Object.fromEntries(found.map(([name, path]) => [name, path ?? cached(name)]));
}

const packagesOf = (name) => [TOOLS[name].pin, ...(TOOLS[name].also ?? [])];
const prefixOf = (name) => join(CACHE, TOOLS[name].pin.replace('=', '-'));
const markerOf = (name) => join(prefixOf(name), '.installed');
const cached = (name) =>
  existsSync(markerOf(name)) ? join(prefixOf(name), 'bin', TOOLS[name].program ?? name) : undefined;

function onPath(name) {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).filter((path) => existsSync(path));
}

async function workingOnPath(name) {
  const { probe, version, oldest } = TOOLS[name];
  if (!probe) return onPath(name)[0];
  for (const path of onPath(name)) {
    // A wrapper around kubectl may call the current cluster even to print its version: give it none.
    const options = { timeout: 10_000, env: { ...process.env, KUBECONFIG: join(CACHE, 'no-kubeconfig') } };
    const { stdout } = await exec(path, probe, options).catch(() => ({ stdout: '' }));
    const [, major, minor] = (version.exec(stdout) ?? []).map(Number);
    if (major > oldest[0] || (major === oldest[0] && minor >= oldest[1])) return path;
  }
  return undefined;
}

async function install(names) {
  const [installer] = INSTALLERS.flatMap(onPath);
  if (!installer) throw new Error(advice(names, `none of ${INSTALLERS.join(', ')} is on PATH`));
  await mkdir(CACHE, { recursive: true });
  const unlock = await lockfile.lock(CACHE, { stale: 30_000, retries: { retries: 2400, factor: 1, minTimeout: 250 } });
  try {
    for (const name of names) {
      if (cached(name)) continue;
      process.stderr.write(`Installing ${TOOLS[name].pin} from conda-forge into .cache/tools\n`);
      await rm(prefixOf(name), { recursive: true, force: true });
      await exec(installer, [
        'create',
        '--yes',
        '--quiet',
        '--prefix',
        prefixOf(name),
        ...CHANNEL,
        ...packagesOf(name),
      ]);
      await writeFile(markerOf(name), '');
    }
  } catch (cause) {
    throw new Error(advice(names, `the install failed. ${cause.message.trim()}`), { cause });
  } finally {
    await unlock();
  }
}

function advice(names, why) {
  const pins = [...new Set(names.flatMap(packagesOf))];
  return [
    `The lab found no working, recent enough ${names.join(', ')} on PATH, and ${why}.`,
    `Either install micromamba and run this again, or put the programs of these on PATH: ${pins.join(' ')}`,
  ].join('\n');
}
