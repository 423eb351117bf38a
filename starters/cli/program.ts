import { createRequire } from 'node:module';
import { Help, type Command, type Option } from 'commander';
import { printable } from '../../model/text/text.js';
import { Program } from './command-line.js';
import { defineChanging } from './definitions/changing.js';
import { defineDecisions } from './definitions/deciding.js';
import { defineConfig, defineProcesses } from './definitions/operating.js';
import { defineReading } from './definitions/reading.js';
import { flagsOf } from './options.js';
import { PROGRAM } from './output.js';

/** Each command's code is imported only when it runs, so that `--help` and the read-only commands start fast. */
export type Load = () => Promise<{ run(words: string[], flags: never): Promise<number> }>;
export type Define = (name: string, summary: string, load: Load, examples: string[]) => Command;

function addExamples(command: Command, words: string, examples: string[]): Command {
  const lines = examples.map((example) => `  ${words} ${example}`.trimEnd());
  return command.addHelpText('after', ['', 'Examples:', ...lines].join('\n'));
}

/** An optional value's choices stand in the flag itself. */
function optionDescription(option: Option): string {
  return option.optional ? option.description : new Help().optionDescription(option);
}

export function createProgram(exit: (code: number) => void): Command {
  const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };
  const program = new Program(PROGRAM)
    .description('Ordered, guarded and durable deletion for Kubernetes.')
    .version(version)
    .exitOverride()
    .configureHelp({ helpWidth: 80, optionDescription })
    .configureOutput({
      outputError(text, write) {
        write(text.split('\n').map(printable).join('\n'));
      },
    });
  const defineUnder =
    (parent: Command): Define =>
    (name, summary, load, examples) => {
      const command = parent.command(name).description(summary);
      const words = parent === program ? name : `${parent.name()} ${name}`;
      addExamples(command, `${PROGRAM} ${words}`, examples);
      return command.action(async () => {
        exit(await (await load()).run(command.args, flagsOf(command) as never));
      });
    };
  const define = defineUnder(program);
  defineChanging(define);
  defineReading(define);
  defineDecisions(define);
  defineProcesses(define);
  const config = program.command('config').description('Check a config, or print its JSON Schema.');
  defineConfig(defineUnder(addExamples(config, `${PROGRAM} config`, ['check teardown.yaml', 'schema'])));
  return addExamples(program, PROGRAM, [
    'plan namespace/shop',
    'delete namespace/shop',
    'explain -A',
    'status ns/shop',
  ]);
}
