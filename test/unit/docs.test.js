import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parse, stringify } from 'yaml';
import { CONFIG_HEADER, configJsonSchema } from '../../dist/model/config/config.js';
import { loadConfig } from '../../dist/starters/input/config.js';
import { inRoot } from '../../scripts/project.js';
import { references } from '../../scripts/references/index.js';

const read = (path) => readFileSync(inRoot(path), 'utf8');
const filesIn = (folder, pattern) =>
  readdirSync(inRoot(folder), { recursive: true })
    .filter((path) => pattern.test(path) && !path.includes('node_modules'))
    .map((path) => join(folder, path));

const pages = [
  ...readdirSync(inRoot()).filter((name) => name.endsWith('.md')),
  ...['docs', 'deploy', 'examples'].flatMap((folder) => filesIn(folder, /\.md$/)),
];
const withoutBlocks = (markdown) => markdown.replace(/^ *(`{3,})[^]*?^ *\1$/gm, '');

test.each(Object.entries(references()))('%s is current. If not, run "npm run docs"', (path, generated) => {
  // The formatter pads tables and chooses its own escapes.
  const linesOf = (markdown) =>
    markdown.trim().replaceAll('\\', '').replace(/-{3,}/g, '---').replace(/ +/g, ' ').split('\n');
  expect(linesOf(read(path))).toEqual(linesOf(generated));
});

describe('example configs', () => {
  const scratch = mkdtempSync(join(tmpdir(), 'teardown-docs-'));
  afterAll(() => rmSync(scratch, { recursive: true }));
  const sections = Object.keys(configJsonSchema().properties).filter((key) => !(key in CONFIG_HEADER));

  /** A block may be a whole config, some of its sections, one rule, or Helm values with a config in them. */
  function configIn(block) {
    const value = parse(block);
    if (value.apiVersion || value.kind) return value.kind === 'Config' ? value : undefined;
    if (value.cleanup) return { ...CONFIG_HEADER, rules: [value] };
    if (value.config) return { ...CONFIG_HEADER, ...value.config };
    return Object.keys(value).some((key) => sections.includes(key)) ? { ...CONFIG_HEADER, ...value } : undefined;
  }

  const blocks = pages.flatMap((page) =>
    [...read(page).matchAll(/^```ya?ml\n([^]*?)^```$/gm)].flatMap(([, block], index) => {
      const config = configIn(block);
      return config ? [[index + 1, page, config]] : [];
    }),
  );

  test.each(filesIn('examples', /\.ya?ml$/))('%s loads', async (path) => {
    await expect(loadConfig(inRoot(path))).resolves.toMatchObject(CONFIG_HEADER);
  });

  test.each(blocks)('YAML block %i of %s loads', async (_, __, config) => {
    const file = join(scratch, 'block.yaml');
    writeFileSync(file, stringify(config));
    await expect(loadConfig(file)).resolves.toMatchObject(CONFIG_HEADER);
  });
});

/** As GitHub makes them: a repeated heading gets a number. */
function anchorsOf(page) {
  const slugs = [...withoutBlocks(read(page)).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

test.each(pages)('every relative link in %s leads to a file, and to a heading in it', (page) => {
  const links = [...withoutBlocks(read(page)).matchAll(/\]\((?![a-z]+:)([^)\s]+)\)/g)].map(([, target]) => target);
  const broken = links.filter((target) => {
    const [path, anchor] = target.split('#');
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(inRoot(file)) || (anchor !== undefined && !anchorsOf(file).includes(anchor));
  });
  expect(broken).toEqual([]);
});
