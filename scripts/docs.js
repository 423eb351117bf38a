import { writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { inRoot } from './project.js';
import { references } from './references/index.js';

for (const [path, markdown] of Object.entries(references())) {
  const filepath = inRoot(path);
  writeFileSync(filepath, await format(markdown, { ...(await resolveConfig(filepath)), filepath }));
}
