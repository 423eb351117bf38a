// Runs commands of the built CLI in one process, as its parent sends them. Most of a command's cost is its start.
import { AsyncLocalStorage } from 'node:async_hooks';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const loading = import(pathToFileURL(join(process.argv[2], 'starters/cli/program.js')));
const results = new AsyncLocalStorage();

for (const name of ['stdout', 'stderr']) {
  const write = process[name].write.bind(process[name]);
  process[name].write = (text, ...rest) => {
    const result = results.getStore();
    if (result) result[name] += text;
    return write(text, ...rest);
  };
}

// Each command listens for signals.
process.setMaxListeners(0);
process.on('disconnect', () => process.exit());
process.on('message', async ({ number, args }) => {
  const { createProgram } = await loading;
  const result = { number, code: 1, stdout: '', stderr: '' };
  await results
    .run(result, () => createProgram((code) => (result.code = code)).parseAsync(args, { from: 'user' }))
    .catch((error) => (result.stderr += `error: ${error.message}\n`));
  process.send(result);
});
