import { writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { inRoot } from './project.js';
import { references } from './references/index.js';

for (const [path, text] of Object.entries(references())) {
  const filepath = inRoot(path);
  writeFileSync(filepath, await format(text, { ...(await resolveConfig(filepath)), filepath }));
}
