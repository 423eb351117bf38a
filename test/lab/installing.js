import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';

const exec = promisify(execFile);
export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

/** Runs the npm that belongs to `node`, with the user's registry settings and none of a surrounding `npm run`. */
export function npm(args, { cwd, node = process.execPath }) {
  const inherited = /^npm_(?!config_)|^npm_config_(local_prefix|prefix|global_prefix|globalconfig)$/;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !inherited.test(name)));
  env.PATH = [dirname(node), env.PATH].join(delimiter);
  return exec('npm', [...args, '--no-audit', '--no-fund', '--prefer-offline'], { cwd, env, timeout: 600_000 });
}

/** Packs the checkout into a new folder under `parent`, and returns the tarball's path. */
export async function pack(parent) {
  const folder = mkdtempSync(join(parent, 'packed-'));
  await npm(['pack', '--loglevel=warn', '--pack-destination', folder], { cwd: CHECKOUT });
  return join(folder, readdirSync(folder)[0]);
}

/** Installs a tarball or a git URL into `folder`: as a project's dependency, or with `folder` as the global prefix. */
export async function install(source, folder, { global = false, node, flags = [] } = {}) {
  mkdirSync(folder, { recursive: true });
  if (!global) writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  await npm(['install', source, ...(global ? ['--global', '--prefix', folder] : []), ...flags], { cwd: folder, node });
  return global
    ? { bin: join(folder, 'bin'), root: join(folder, 'lib/node_modules/durable-teardown') }
    : { bin: join(folder, 'node_modules/.bin'), root: join(folder, 'node_modules/durable-teardown') };
}

/** Commits the checkout as it stands, uncommitted work included, to a new repository. Returns its git URL. */
export async function commitCheckout(parent) {
  const repository = mkdtempSync(join(parent, 'repository-'));
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', GIT_DIR: repository };
  await exec('git', ['init', '--bare'], { env });
  const git = (...args) => exec('git', ['--work-tree', CHECKOUT, ...args], { cwd: CHECKOUT, env });
  await git('add', '--all');
  await git('-c', 'user.name=lab', '-c', 'user.email=lab@example.com', 'commit', '--quiet', '--message=Snapshot');
  return `git+${pathToFileURL(repository).href}`;
}
