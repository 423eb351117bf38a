import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { buildStamp, inRoot, readJson, root, tsconfig, workflowBundle } from './project.js';

const pathsIn = (folder) => (existsSync(inRoot(folder)) ? readdirSync(inRoot(folder), { recursive: true }) : []);

/** Removes only what has lost its source, so that tests and workers running from dist/ are not disturbed. */
function cleanStaleOutput() {
  const expected = new Set(
    tsconfig.include.flatMap((folder) =>
      pathsIn(folder)
        .filter((path) => /(?<!\.d)\.ts$/.test(path))
        .map((path) => join(folder, path.replace(/\.ts$/, '.js'))),
    ),
  );
  for (const path of pathsIn('dist')) {
    const script = path.replace(/\.(js|d\.ts)(\.map)?$/, '.js');
    const file = inRoot('dist', path);
    if (script.endsWith('.js') && !expected.has(script) && file !== workflowBundle) rmSync(file);
  }
  // An incremental tsc trusts its own record and would not write a deleted output again.
  if ([...expected].some((path) => !existsSync(inRoot('dist', path)))) {
    rmSync(inRoot(tsconfig.compilerOptions.tsBuildInfoFile), { force: true });
  }
}

function compile() {
  const tsc = inRoot('node_modules/typescript/bin/tsc');
  return spawnSync(process.execPath, [tsc], { cwd: root, stdio: 'inherit' }).status === 0;
}

/** Bundling takes seconds, which a worker should not spend at every start. */
async function bundleWorkflows() {
  const { code } = await bundleWorkflowCode({
    workflowsPath: inRoot('dist/workflows/index.js'),
    payloadConverterPath: inRoot('dist/workflows/runtime/payload-converter.js'),
    workflowInterceptorModules: [inRoot('dist/workflows/runtime/interceptors.js')],
    logger: new DefaultLogger('WARN'),
  });
  const draft = `${workflowBundle}.${process.pid}`;
  writeFileSync(draft, code);
  renameSync(draft, workflowBundle);
}

function stamp(time) {
  mkdirSync(dirname(buildStamp), { recursive: true });
  writeFileSync(buildStamp, '');
  utimesSync(buildStamp, time, time);
}

const startedAt = new Date();
rmSync(buildStamp, { force: true });
cleanStaleOutput();
// tsc emits despite type errors, so finish the build to keep dist/ consistent and fail afterwards.
const compiled = compile();
await bundleWorkflows();
chmodSync(inRoot(readJson('package.json').bin.teardown), 0o755);
if (compiled) stamp(startedAt);
else process.exitCode = 1;
