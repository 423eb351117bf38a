import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inRoot } from '../../scripts/project.js';
import { sabotage, SABOTAGES } from './sabotage.js';

/** Every run uses a copy of the build, which a rebuild cannot disturb and a sabotage may change. Returns its dist/. */
export function copyBuild(folder, sabotages) {
  const dist = join(folder, 'dist');
  cpSync(inRoot('dist'), dist, { recursive: true });
  cpSync(inRoot('package.json'), join(folder, 'package.json'));
  symlinkSync(inRoot('node_modules'), join(folder, 'node_modules'));
  for (const name of sabotages) {
    const file = join(dist, SABOTAGES[name].file);
    writeFileSync(file, sabotage(name, readFileSync(file, 'utf8')));
  }
  return dist;
}
