#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { PROGRAM } from './invocation.js';

/** The build renders every help page, since assembling the program takes longer than Node takes to start. */
function renderedHelp(words: string[]): string | undefined {
  if (PROGRAM !== 'teardown' || !['--help', '-h'].includes(words.at(-1) ?? '')) return undefined;
  const pages = JSON.parse(readFileSync(new URL('help.json', import.meta.url), 'utf8')) as [string[], string][];
  const asked = JSON.stringify(words.slice(0, -1));
  return pages.find(([command]) => JSON.stringify(command) === asked)?.[1];
}

const help = renderedHelp(process.argv.slice(2));
if (help === undefined) await import('./run.js');
else process.stdout.on('error', () => undefined).write(help);
