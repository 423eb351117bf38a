import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const DEMO = fileURLToPath(new URL('../../demo/main.js', import.meta.url));
const home = mkdtempSync(join(tmpdir(), 'teardown-demo-'));

afterAll(() => rmSync(home, { recursive: true }));

test("the demo ends clean across a killed worker, restores, and leaves nothing in the user's directories", async () => {
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, KUBECONFIG: join(home, 'kubeconfig') };
  const { stdout } = await promisify(execFile)(process.execPath, [DEMO], { env, timeout: 300_000 });

  const story = [
    /[1-5] of 5 external resources have leaked/,
    /Plan for namespace\/shop/,
    /destroyed: 1Gi volume/,
    /Killed the worker/,
    /Started a new worker/,
    /clean: namespace\/shop/,
    /the operator cleaned up all 5/,
    /restored: namespace\/shop/,
    /bound to the same volume/,
  ];
  expect(stdout).toMatch(new RegExp(story.map(({ source }) => source).join('.*'), 's'));
  const [, ui] = /Temporal: +(http\S+)/.exec(stdout);
  expect(stdout).toContain(`Web UI: ${ui}/namespaces/`);
  expect(readdirSync(home)).toEqual([]);
});
