import { createRequire } from 'node:module';
import { Command } from 'commander';
import { printable } from '../../model/text.js';
import { defineCollecting, defineDeleting, defineReplacing } from './definitions/changing.js';
import { defineDecisions } from './definitions/deciding.js';
import type { Define } from './definitions/define.js';
import { defineConfig, defineProcesses } from './definitions/operating.js';
import { defineReading } from './definitions/reading.js';

export function createProgram(exit: (code: number) => void): Command {
  const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };
  const program = new Command('teardown')
    .description('Ordered, guarded and durable deletion for Kubernetes.')
    .version(version)
    .exitOverride()
    .configureHelp({ helpWidth: 80 })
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
      command.addHelpText(
        'after',
        ['', 'Examples:', ...examples.map((example) => `  teardown ${words} ${example}`.trimEnd())].join('\n'),
      );
      return command.action(async () => {
        exit(await (await load()).run(command.args, command.opts<never>()));
      });
    };
  const define = defineUnder(program);
  defineDeleting(define);
  defineCollecting(define);
  defineReplacing(define);
  defineReading(define);
  defineDecisions(define);
  defineProcesses(define);
  defineConfig(defineUnder(program.command('config').description('Check a config, or print its JSON Schema.')));
  return program;
}
