import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

function run(entry, words) {
  const script = fileURLToPath(new URL(`../../dist/starters/cli/${entry}`, import.meta.url));
  const { status, stdout, stderr } = spawnSync(process.execPath, [script, ...words], { encoding: 'utf8' });
  return { status, stdout, stderr };
}

test.each([
  [['--help']],
  [['delete', '-h']],
  [['config', 'check', '--help']],
  [['delete', 'namespace/shop', '--help']],
  [['config check', '--help']],
])('help for %j is the same from the build as from the program itself', (words) => {
  const rendered = run('main.js', words);
  expect(rendered).toEqual(run('run.js', words));
  expect(rendered.stdout).toMatch(/^Usage: teardown /);
});
