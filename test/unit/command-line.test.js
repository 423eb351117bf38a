import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { spawnSync } from 'node:child_process';
import { judgeDecision } from '../../dist/model/execution/decisions.js';
import { complete } from '../../dist/starters/cli/completion/complete.js';
import { flagsOf } from '../../dist/starters/cli/options.js';
import { createProgram } from '../../dist/starters/cli/program.js';
import { parseTargets } from '../../dist/starters/requests/targets/index.js';
import { commandsOf } from '../../scripts/references/commands.js';
import { CLI } from '../lab/index.js';
import { scratch } from './support/scratch.js';

function parse(line) {
  const program = createProgram(() => {});
  let reached;
  for (const command of commandsOf(program)) {
    command.configureOutput({ writeErr() {} });
    if (command.commands.length === 0)
      command.action(() => void (reached = { verb: command.name(), words: command.args, ...flagsOf(command) }));
  }
  program.parse(line.split(' '), { from: 'user' });
  return reached;
}

test.each([
  ['-n shop --context x delete cm/a', { verb: 'delete', words: ['cm/a'], namespace: 'shop', context: 'x' }],
  ['-n delete plan cm/a', { verb: 'plan', namespace: 'delete' }],
  ['-yn worker delete cm/a', { verb: 'delete', namespace: 'worker', yes: true }],
  ['--context x config check a.yaml', { verb: 'check', words: ['a.yaml'], context: 'x' }],
  ['--dry-run delete ns/shop', { words: ['ns/shop'], dryRun: 'client' }],
  ['delete --dry-run ns/shop', { words: ['ns/shop'], dryRun: 'client' }],
  ['delete ns/shop --dry-run=none', { dryRun: false }],
  ['prune --dry-run shop', { words: ['shop'], dryRun: 'client' }],
  ['watch --dry-run=server', { dryRun: 'server' }],
  ['delete ns/shop', { wait: true }],
  ['delete --wait ns/shop', { words: ['ns/shop'], wait: true }],
  ['delete ns/shop --wait=false', { wait: false }],
  ['delete ns/shop --no-wait', { wait: false }],
  ['delete --ignore-not-found ns/shop', { words: ['ns/shop'], ignoreNotFound: true }],
  ['delete ns/shop --timeout=0 --request-timeout 5', { timeout: Infinity, requestTimeout: 5000 }],
  ['plan ns/shop -o=markdown', { rendering: 'markdown' }],
  ['replace -f a.yaml --cascade=orphan', { cascade: 'orphan' }],
  ['abort ID --reason --force', { reason: '--force' }],
  ['abort ID --reason ...', { reason: '...' }],
])('"%s" is read as kubectl would read it', (line, expected) => {
  expect(parse(line)).toMatchObject(expected);
});

test.each([
  ['delete cm a --dry-run client', /could be a value or a name/],
  ['delete cm a --wait false', /could be a value or a name/],
  ['delete cm/a --dry-run=false', /client, server, none/],
  ['delete cm/a --dry-run=', /client, server, none/],
  ['delete cm/a --dry-run --dry-run=none', /contradicts/],
  ['delete cm/a --as-group --dry-run', /--as-group needs a value/],
  ['delete cm/a --wait=no', /true, false/],
  ['delete cm --all --field-selector a=b', /cannot be used with/],
  ['delete cm/a -o markdown', /json, yaml, name/],
  ['delete pod/a --now', /^delete has no --now\. .*--pod-uid[^\n]*$/],
  ['--grace-period=0 delete pod/a', /has no --grace-period/],
  ['delete deploy/a --cascade=orphan', /replace --cascade=orphan/],
  ['replace -f a.yaml --force', /recreates without it/],
  ['-n shop delte cm/a', /unknown command 'delte'/],
  ...['...', '…', '<reason>', 'WHY', '$REASON'].map((text) => [`skip ID --reason ${text}`, /is a placeholder/]),
])('"%s" is refused', (line, message) => {
  expect(() => parse(line)).toThrow(message);
});

test('a placeholder in a signal is refused, except in an abort or a history that accepted it', () => {
  const judge = (name, reason, refuses) =>
    judgeDecision(name, [{ reason }], { blockers: [], plan: '', now: '', refusesPlaceholder: () => refuses });
  expect(judge('retry', 'say why', true)).toMatch(/is a placeholder/);
  expect(judge('retry', ' Say why. ', true)).toMatch(/is a placeholder/);
  expect(judge('retry', 'say why', false)).toMatchObject({ action: 'retry' });
  expect(judge('retry', 'why wait: it is mended', true)).toMatchObject({ action: 'retry' });
  expect(judge('abort', 'say why', true)).toMatchObject({ action: 'abort' });
});

test.each([
  [[], { filename: ['a.yaml'], selector: 'app=x' }, /do not narrow -f or -k/],
  [['deploy/values.yaml'], { filename: ['deploy/Chart.yaml'] }, /Give each file its own -f/],
  [[], { kustomize: 'absent' }, /-k absent: there is no such directory/],
  [[], { kustomize: 'deploy', wholeCluster: 'x' }, /cannot be combined/],
  [[], { helmRelease: ['shop'], fieldSelector: 'a=b' }, /Name a target/],
])('the targets %j with %j are refused', async (words, flags, message) => {
  await expect(parseTargets(words, flags)).rejects.toThrow(message);
});

test('-k falls back on kustomize, passes on the start of its error, and says when there is no renderer', () => {
  const bin = join(scratch, 'bin');
  mkdirSync(bin);
  const errorOf = () => spawnSync(process.execPath, [CLI, 'plan', '-k', bin], { env: { PATH: bin } }).stderr.toString();
  expect(errorOf()).toBe('error: -k needs kubectl or kustomize on the PATH, and found neither.\n');
  writeFileSync(join(bin, 'kustomize'), '#!/bin/sh\necho "Error: cannot $1: [password=hunter2]" >&2\nexit 1\n', {
    mode: 0o755,
  });
  expect(errorOf()).toBe(
    `error: -k ${bin} could not be rendered: cannot build. For the details, run: kustomize build ${bin}\n`,
  );
});

test.each([
  ['-n shop del', ['delete', ':4']],
  ['config ', ['check', 'schema', ':4']],
  ['completion z', ['zsh', ':4']],
  ['delete --dry', ['--dry-run', ':4']],
  ['delete --dry-run=s', ['--dry-run=server', ':4']],
  ['plan -o m', ['markdown', ':4']],
  ['delete -f ', [':0']],
  ['delete --kubeconfig absent -n ', [':4']],
  ['new-verb --new', ['--new-flag', ':4']],
])('"%s" is completed from the program itself', async (line, expected) => {
  const program = createProgram(() => {});
  program.command('new-verb').option('--new-flag');
  expect((await complete(program, line.split(' '))).map((offer) => offer.split('\t')[0])).toEqual(expected);
});

test.each(['—dry-run', '–n', 'dry-run=client', ' --dry-run'])('%j is not taken for a name', async (word) => {
  await expect(parseTargets(['ns', 'shop', word], {})).rejects.toThrow('looks like a mistyped flag');
});
