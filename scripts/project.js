import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const inRoot = (...parts) => join(root, ...parts);
export const readJson = (path) => JSON.parse(readFileSync(inRoot(path), 'utf8'));

export const tsconfig = readJson('tsconfig.json');
export const workflowBundle = inRoot('dist/workflow-bundle.js');

/** Exists only after a successful build, and is dated at that build's start. */
export const buildStamp = inRoot('.cache/build-stamp');
