import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

/** What each layer may import besides itself. */
const LAYERS = {
  model: { values: [] },
  clients: { values: ['model'] },
  activities: { values: ['model', 'clients'] },
  workflows: { values: ['model'], types: ['activities'] },
  workers: { values: ['model', 'clients', 'activities', 'workflows'] },
  starters: { values: ['model', 'clients', 'activities', 'workflows', 'workers'] },
  library: { values: ['model', 'clients', 'activities', 'workflows', 'workers', 'starters'] },
};

function importRules([layer, { values, types = [] }]) {
  const patterns = Object.keys(LAYERS)
    .filter((other) => other !== layer && !values.includes(other))
    .map((other) => ({
      regex: `^(\\.\\./)+${other}/`,
      allowTypeImports: types.includes(other),
      message: `Imports point one way: ${layer}/ may import ${types.includes(other) ? 'only types' : 'nothing'} from ${other}/.`,
    }));
  if (layer !== 'clients') {
    patterns.push({ regex: '^@kubernetes/client-node', message: 'Only clients/ may use the Kubernetes library.' });
  }
  if (layer === 'starters' || layer === 'library') {
    patterns.push({
      regex: '/cli/',
      message: 'Only the command may use starters/cli/. Share it in starters/requests/.',
    });
  }
  // no-restricted-imports does not look at import().
  const dynamicImports = patterns.map(({ regex, message }) => ({
    selector: `ImportExpression[source.value=/${regex.replaceAll('/', '\\x2F')}/]`,
    message,
  }));
  return {
    files: [`${layer}/**/*.ts`],
    rules: { 'no-restricted-imports': ['error', { patterns }], 'no-restricted-syntax': ['error', ...dynamicImports] },
  };
}

export default defineConfig(
  globalIgnores(['dist/', '.cache/']),
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals: globals.node } },
  { files: ['test/**/*.js'], ignores: ['test/lab/**'], languageOptions: { globals: globals.jest } },
  {
    files: ['**/*.ts'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      // `import { type A }` still loads the module, which would pull activities into the workflow bundle.
      '@typescript-eslint/no-import-type-side-effects': 'error',
      // Options replace the strict preset's, and the rule's own defaults allow nearly everything.
      '@typescript-eslint/restrict-template-expressions': [
        'error',
        { allowNumber: true, allowAny: false, allowBoolean: false, allowNullish: false, allowRegExp: false },
      ],
    },
  },
  Object.entries(LAYERS).map(importRules),
);
