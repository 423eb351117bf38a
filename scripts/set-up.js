// Runs in a fresh clone, so it can import nothing but Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { buildStamp, inRoot, readJson, root, tsconfig, workflowBundle } from './project.js';

const INSTALLED_LOCK = 'node_modules/.package-lock.json';

function dependenciesAreCurrent() {
  if (!existsSync(inRoot(INSTALLED_LOCK))) return false;
  const wanted = readJson('package-lock.json').packages;
  const installed = readJson(INSTALLED_LOCK).packages;
  // Optional packages are mostly binaries for other platforms, which npm leaves out.
  const required = Object.keys(wanted).filter((path) => path !== '' && !wanted[path].optional);
  return [...required, ...Object.keys(installed)].every((path) => wanted[path]?.version === installed[path]?.version);
}

function buildIsCurrent() {
  if (!existsSync(buildStamp) || !existsSync(workflowBundle)) return false;
  // Folders count too: their time is the only trace of a deleted file.
  const sources = tsconfig.include
    .filter((folder) => existsSync(inRoot(folder)))
    .flatMap((folder) =>
      ['.', ...readdirSync(inRoot(folder), { recursive: true })].map((path) => inRoot(folder, path)),
    );
  const settings = ['package.json', 'tsconfig.json', 'scripts/build.js', INSTALLED_LOCK].map((path) => inRoot(path));
  const builtAt = statSync(buildStamp).mtimeMs;
  return [...sources, ...settings].every((path) => statSync(path).mtimeMs <= builtAt);
}

function run(command, args) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: 'inherit' });
  if (error) console.error(`Cannot run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

// An npm that runs this script passes its own flags on, such as --global.
const IN_THIS_FOLDER = ['--global=false', '--dry-run=false'];

if (!dependenciesAreCurrent()) run('npm', ['ci', '--include=dev', '--no-audit', '--no-fund', ...IN_THIS_FOLDER]);
if (!buildIsCurrent()) run(process.execPath, ['scripts/build.js']);
