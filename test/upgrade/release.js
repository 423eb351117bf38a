import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { inRoot, root } from '../../scripts/project.js';

const exec = promisify(execFile);

/** The newest release in the changelog, built with its own dependencies in `dir`. */
export async function findRelease() {
  const changelog = await readFile(inRoot('CHANGELOG.md'), 'utf8');
  const [, version, commit] = /^## (\d\S*) \(([0-9a-f]{7,40})\)$/m.exec(changelog) ?? [];
  if (!commit) throw new Error('CHANGELOG.md names no release. It needs a heading like "## 1.2.3 (COMMIT)".');
  await exec('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: root }).catch((cause) => {
    throw new Error(
      `CHANGELOG.md says that ${version} is commit ${commit}, which git cannot find here. In a shallow clone, run "git fetch --unshallow".`,
      { cause },
    );
  });

  const dir = inRoot('.cache/releases', commit);
  const marker = join(dir, '.built');
  if (!existsSync(marker)) {
    process.stderr.write(`Building ${version} in .cache/releases/${commit}\n`);
    await build(commit, dir);
    await writeFile(marker, '');
  }
  const { bin } = JSON.parse(await readFile(join(dir, 'package.json'), 'utf8'));
  return { version, dir, cli: join(dir, bin.teardown) };
}

async function build(commit, dir) {
  await rm(dir, { recursive: true, force: true });
  await mkdir(dir, { recursive: true });
  await exec('git', ['archive', '--output', join(dir, 'source.tar'), commit], { cwd: root });
  await exec('tar', ['-xf', 'source.tar'], { cwd: dir });
  await exec('npm', ['ci', '--include=dev', '--no-audit', '--no-fund'], { cwd: dir });
  await exec('npm', ['run', 'build'], { cwd: dir });
}
