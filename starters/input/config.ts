import { configSchema, defaultConfig, type Config } from '../../model/config.js';
import { UsageError } from '../../model/errors.js';
import { repeatedKey, type Outline } from '../../model/yaml/outline.js';
import { MAX_SETTINGS } from '../../model/yaml/parse.js';
import { parseDocuments } from './documents.js';
import { displayName, readText } from './read-text.js';
import { validate } from './validate.js';

export async function loadConfig(path: string | undefined): Promise<Config> {
  if (path === undefined) return defaultConfig();
  const file = displayName(path);
  const [document, extra] = parseDocuments(await readText(path), file, MAX_SETTINGS);
  if (document === undefined) {
    throw new UsageError(
      `${file}: the config is empty. It starts with apiVersion: durable-teardown.dev/v1 and kind: Config.`,
    );
  }
  if (extra !== undefined)
    throw new UsageError(`${file}:${extra.line}: a config is one document, and this is a second.`);
  refuseRepeatedKeys(document, file);
  return validate(configSchema, document, file);
}

/** A second `guards` would silently replace the first. */
function refuseRepeatedKeys(node: Outline, file: string): void {
  const repeat = repeatedKey(node, (key) => key !== '<<');
  if (repeat) throw new UsageError(`${file}:${repeat.line}: "${String(repeat.value)}" appears twice. Keep only one.`);
  for (const child of node.children) refuseRepeatedKeys(child, file);
}
