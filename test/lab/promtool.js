import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const exec = promisify(execFile);
const CACHED = fileURLToPath(new URL('../../.cache/promtool/promtool', import.meta.url));

/** conda-forge's Prometheus has no promtool. This unpacks Debian's, which needs no root and starts no daemon. */
async function unpackFromDebian() {
  const dir = await mkdtemp(join(tmpdir(), 'promtool-'));
  const apt = (...args) =>
    exec('apt-get', ['-qq', '-o', `Dir::State::Lists=${dir}`, '-o', `Dir::Cache=${dir}`, ...args], { cwd: dir });
  try {
    await apt('update');
    // It has had a package of its own since Debian 13.
    await apt('download', 'promtool').catch(() => apt('download', 'prometheus'));
    const archive = (await readdir(dir)).find((name) => name.endsWith('.deb'));
    await exec('dpkg-deb', ['--extract', archive, 'unpacked'], { cwd: dir });
    await mkdir(dirname(CACHED), { recursive: true });
    await copyFile(join(dir, 'unpacked/usr/bin/promtool'), `${CACHED}.draft`);
    await rename(`${CACHED}.draft`, CACHED);
  } catch (cause) {
    throw new Error(`Put promtool on PATH: it could not be had through apt. ${cause.message}`, { cause });
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** A function that runs promtool, from PATH or from Debian, and gives its exit code and output. */
export async function findPromtool() {
  const isOnPath = spawnSync('promtool', ['--version']).status === 0;
  if (!isOnPath && !existsSync(CACHED)) await unpackFromDebian();
  return (args, input) => {
    const { status, stdout, stderr } = spawnSync(isOnPath ? 'promtool' : CACHED, args, { input, encoding: 'utf8' });
    return { code: status, output: stdout + stderr };
  };
}
