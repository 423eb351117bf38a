import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { inRoot } from '../../scripts/project.js';
import { sabotage, SABOTAGES } from './sabotage.js';

/** Every run uses a copy of the build, which a rebuild cannot disturb and a sabotage may change. Returns its dist/. */
export function copyBuild(folder, sabotages, checkout = inRoot()) {
  const dist = join(folder, 'dist');
  cpSync(join(checkout, 'dist'), dist, { recursive: true });
  cpSync(join(checkout, 'package.json'), join(folder, 'package.json'));
  symlinkSync(resolve(checkout, 'node_modules'), join(folder, 'node_modules'));
  for (const name of sabotages) {
    const file = join(dist, SABOTAGES[name].file);
    writeFileSync(file, sabotage(name, readFileSync(file, 'utf8')));
  }
  return dist;
}
