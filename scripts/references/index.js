import { configJsonSchema } from '../../dist/model/config/config.js';
import { createProgram } from '../../dist/starters/cli/program.js';
import { commandReference } from './commands.js';
import { configReference } from './config.js';
import { chartRights } from './rights.js';

/** Each generated file by its path, before formatting. */
export function references() {
  return {
    'docs/commands.md': commandReference(createProgram(() => {})),
    'docs/config-reference.md': configReference(configJsonSchema()),
    'deploy/rights/config.yaml': chartRights(),
  };
}
