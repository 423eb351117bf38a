import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { CHECKOUT } from './installing.js';

const exec = promisify(execFile);
const linesOf = (file) =>
  readFileSync(join(CHECKOUT, file), 'utf8')
    .replaceAll('\\\n', '')
    .split('\n')
    .filter((line) => line !== '' && !line.startsWith('#'));

/**
 * Carries out the Dockerfile with no container engine, under `parent`. Each stage is a folder, this machine stands in
 * for the base image, and a step that installs system packages is left out. Gives the last stage.
 */
export async function buildImage(parent) {
  const context = join(parent, 'context');
  const [everything, ...exceptions] = linesOf('.dockerignore');
  if (everything !== '*') throw new Error('.dockerignore is expected to name only exceptions');
  for (const name of exceptions.map((line) => line.slice(1))) copy(join(CHECKOUT, name), join(context, name));

  const stages = new Map();
  let stage;
  for (const line of linesOf('Dockerfile')) {
    const [instruction, ...words] = line.split(/ +/);
    const rest = words.join(' ');
    if (instruction === 'FROM') {
      const [from, , name = 'final'] = words;
      stage = { base: from, env: {}, skipped: [], ...structuredClone(stages.get(from)), root: join(parent, name) };
      stages.set(name, stage);
    } else if (instruction === 'WORKDIR') {
      stage.cwd = join(stage.root, rest);
      mkdirSync(stage.cwd, { recursive: true });
    } else if (instruction === 'COPY') {
      const from = words[0].startsWith('--from=') ? stages.get(words.shift().slice('--from='.length)).root : context;
      const target = join(stage.cwd, words.pop());
      for (const source of words.map((word) => join(from, word)))
        copy(source, statSync(source).isDirectory() ? target : join(target, basename(source)));
    } else if (instruction === 'RUN') {
      if (words[0] === 'apt-get') stage.skipped.push(rest);
      else await run(rest, stage);
    } else if (instruction === 'ENV') {
      Object.assign(stage.env, Object.fromEntries(words.map((word) => word.split('='))));
    } else if (instruction === 'USER') {
      stage.user = rest;
    } else if (instruction === 'ENTRYPOINT' || instruction === 'CMD') {
      stage[instruction.toLowerCase()] = JSON.parse(rest);
    } else throw new Error(`The lab cannot carry out: ${line}`);
  }
  return stage;
}

const copy = (source, target) => cpSync(source, target, { recursive: true, verbatimSymlinks: true });

/** With the user's registry settings, and none of a surrounding `npm run`: its PATH leads into the checkout. */
function run(command, { cwd, env }) {
  const own = Object.entries(process.env).filter(([name]) => !/^npm_(?!config_)|^npm_config_.*prefix$/.test(name));
  const PATH = process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':');
  const settings = { ...Object.fromEntries(own), PATH, npm_config_prefer_offline: 'true', ...env };
  return exec('/bin/sh', ['-c', command], { cwd, env: settings, timeout: 480_000 });
}
