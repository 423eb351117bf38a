// npm's `prepare` hook. It builds the package before npm packs it, which npm also does to install from a git URL.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { readJson, root } from './project.js';

const { env } = process;

/**
 * `npm install --global GIT_URL` prepares its temporary clone with an inner `npm install`, which inherits --global and
 * so links the clone into the prefix. The package would be unpacked through that link, and deleted with the clone.
 */
function undoLinkToClone() {
  const isInnerInstall = env._PACOTE_NO_PREPARE_ !== undefined;
  if (!isInnerInstall || env.npm_config_global !== 'true' || !env.npm_config_global_prefix) return;
  const lib = process.platform === 'win32' ? '' : 'lib';
  const link = join(env.npm_config_global_prefix, lib, 'node_modules', readJson('package.json').name);
  if (!existsSync(link) || realpathSync(link) !== realpathSync(root)) return;
  unlinkSync(link);
  mkdirSync(link);
}

// `npm ci` only installs: set-up.js calls it, and an image may leave out the compiler.
if (env.npm_command !== 'ci') {
  await import('./set-up.js');
  undoLinkToClone();
}
