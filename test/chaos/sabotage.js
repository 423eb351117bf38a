/** Ways to break a copy of the build, the violations that each must cause, and the scenarios in which it does. */
export const SABOTAGES = {
  'delete-preconditions': {
    expects: ['deleted-recreated'],
    caughtBy: ['contestedSelection', 'prune'],
    file: 'clients/kubernetes/write.js',
    find: /preconditions: \{[^}]*\},/,
    put: '',
  },
  'patch-version': {
    expects: ['finalizer-put-back'],
    caughtBy: ['deletedRoute', 'optedOutRoute', 'adoption'],
    file: 'clients/kubernetes/write.js',
    find: /, resourceVersion: object\.resourceVersion/,
    put: '',
  },
  'skipped-cleanup': {
    expects: ['released-early'],
    caughtBy: ['boundPolicy'],
    file: 'activities/cleanups/namespace-binding.js',
    find: /export async function unbindNamespaces\(.*\) \{/,
    put: '$& return;',
  },
  'hopeful-receipt': {
    expects: ['false-receipt', 'clean-not-gone'],
    caughtBy: ['protectedLate', 'stuckFinalizer'],
    file: 'activities/kubernetes/verify.js',
    find: /\? 'left' :/,
    put: "? 'deleted' :",
  },
  'stale-progress': {
    expects: ['stuck-unreported'],
    caughtBy: ['partlyFinished'],
    file: 'activities/kubernetes/wait.js',
    find: /entry\.state\.went\.push\(uid\);/,
    put: '',
  },
  'inline-secret': {
    expects: ['secret-leaked'],
    caughtBy: ['replaceSecret'],
    file: 'starters/cli/replace/start.js',
    find: /const isStaged = .*;/,
    put: 'const isStaged = false;',
  },
};

export function sabotage(name, source) {
  const { file, find, put } = SABOTAGES[name];
  const found = source.match(new RegExp(find, 'g'))?.length ?? 0;
  if (found !== 1) throw new Error(`The sabotage ${name} no longer applies: dist/${file} has ${found} of ${find}`);
  return source.replace(find, put);
}

export const uncaught = (names, violations) =>
  names.filter((name) => !SABOTAGES[name].expects.every((wanted) => violations.some(({ kind }) => kind === wanted)));
