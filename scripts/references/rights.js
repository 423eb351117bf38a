import { stringify } from 'yaml';
import { providerSchema } from '../../dist/model/prune/settings.js';
import { CLEANUP_TYPES } from '../../dist/model/rules/cleanups.js';
import { WATCH } from '../../dist/model/rules/needs.js';
import { PRESETS } from '../../dist/model/rules/presets.js';
import { BEYOND_NAMESPACES, DELETE_VERBS, PROVIDER_RIGHTS } from '../../dist/model/rules/rights.js';

/** Helm fills in no defaults, so a type that needs no other key brings its own. */
function entryOf(schema, rightsOf) {
  const type = (schema.in ?? schema).shape.type.value;
  const defaults = schema.safeParse({ type }).data;
  return [type, { rights: rightsOf(defaults?.type ?? type), defaults }];
}

/** What deploy/templates/_rights.tpl applies to a config. */
export function chartRights() {
  const rights = {
    verbs: { watch: WATCH, delete: DELETE_VERBS },
    beyondNamespaces: BEYOND_NAMESPACES,
    cleanup: Object.fromEntries(CLEANUP_TYPES.map(({ schema, rights }) => entryOf(schema, () => rights))),
    provider: Object.fromEntries(providerSchema.options.map((one) => entryOf(one, (type) => PROVIDER_RIGHTS[type]))),
    presets: Object.fromEntries(
      Object.entries(PRESETS).map(([name, { kinds, cleanup }]) => [name, { kinds, cleanup }]),
    ),
  };
  const options = { version: '1.1', aliasDuplicateObjects: false, singleQuote: true };
  return `# Generated from model/rules/ by "npm run docs".\n${stringify(rights, options)}`;
}
