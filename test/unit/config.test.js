import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { duration } from '../../dist/model/config/fields.js';
import { TYPES } from '../../dist/model/kubernetes/kinds.js';
import { createGuardCheck } from '../../dist/model/plan/guards.js';
import { parseYaml } from '../../dist/model/yaml/parse.js';
import { loadConfig } from '../../dist/starters/input/config.js';
import { validate } from '../../dist/starters/input/validate.js';
import { scratch } from './support/scratch.js';

const HEADER = 'apiVersion: durable-teardown.dev/v1\nkind: Config\n';

function load(content) {
  writeFileSync(join(scratch, 'c.yaml'), content);
  return loadConfig(join(scratch, 'c.yaml'));
}

test.each([
  ['guards: {protectedNamespaces: [a, "(a)\\\\1"]}', /:3: guards\.protectedNamespaces\[1\] must be a glob/],
  [`guards: {protectedObjects: [{name: "${'+('.repeat(20_000)}"}]}`, /protectedObjects\[0\]\.name must be a glob/],
  [`adopt: [{kinds: [pods], namespaces: [${'a'.repeat(70_000)}]}]`, /adopt\[0\]\.namespaces\[0\] must be a glob/],
])(
  'a glob that cannot be matched quickly is an error, and not a pattern that never matches (%#)',
  async (text, message) => {
    await expect(load(HEADER + text)).rejects.toThrow(message);
  },
);

test('no config and a bare one both give the defaults', async () => {
  expect(await loadConfig(undefined)).toMatchObject({
    guards: { protectedNamespaces: [], protectedObjects: [] },
    controllers: [],
    kubernetes: {},
    temporal: {},
  });
  expect(await load(HEADER)).toEqual(await loadConfig(undefined));
});

test.each([
  ['prod, staging', ['prod', 'staging']],
  ['prod staging,', ['prod', 'staging']],
  ['pr*,{staging, dev}', ['prod', 'staging', 'dev']],
  ['"{prod,dev}"', ['prod', 'dev']],
  ['"!(prod | dev)"', ['prod', 'staging', 'dev']],
])('the entry %s protects the namespaces %j', async (entry, expected) => {
  const { guards } = await load(`${HEADER}guards:\n  protectedNamespaces:\n    - ${entry}`);
  const check = createGuardCheck(guards);
  const isProtected = (name) => check({ type: TYPES.namespace, name, uid: name, labels: {}, annotations: {} });
  expect(['prod', 'staging', 'dev'].filter(isProtected)).toEqual(expected);
});

test('a config saved by PowerShell is read', async () => {
  const content = `\uFEFF${HEADER}guards:\n  protectedNamespaces: [prod-*]\n`.replaceAll('\n', '\r\n');
  expect((await load(Buffer.from(content, 'utf16le'))).guards.protectedNamespaces).toEqual(['prod-*']);
});

test.each([
  ['gaurds: {}', /c\.yaml:3: gaurds is not a known key. Did you mean "guards"\?$/],
  ['guards:\n  protectedObjects:\n    - kind: A\n    - nmae: b', /:6: guards.protectedObjects\[1\].nmae .*"name"/],
  ['guards:\n  protectedObjects:\n    - {}', /:5: .*needs at least one/],
  ['guards:\n  protectedNamespaces:\n    - a\n    - 12', /:6: .*\[1\] must be text: put it in quotes/],
  ['guards:\n  protectedNamespaces: prod', /:4: .* must be a list/],
  ['guards:\n  maxObjects: 0', /:4: guards.maxObjects must be more than 0/],
  ['guards:\n  maxObjects: 1.5', /:4: .* whole number/],
  ['guards: {}\nguards: {}', /:4: "guards" appears twice/],
  ['controllers:\n  - finalizer: a\n    name: b', /:4: controllers\[0\].namespace is missing/],
  ['temporal:\n  uiUrl: localhost:8233', /:4: temporal.uiUrl must be a URL/],
  ['---\nguards: {}', /:4: a config is one document/],
])('the mistake in %j is reported with its line', async (content, message) => {
  await expect(load(HEADER + content)).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringMatching(message),
  });
});

test('a manifest given as the config is reported by its apiVersion', async () => {
  await expect(load('apiVersion: v1\nkind: Secret\ndata: {}')).rejects.toThrow(
    /:1: apiVersion must be durable-teardown/,
  );
});

describe('any schema', () => {
  const preset = z.discriminatedUnion('preset', [
    z.strictObject({ preset: z.literal('k3k-policy') }),
    z.strictObject({ preset: z.literal('zombies'), with: z.strictObject({ minAge: duration }) }),
  ]);
  const rule = z.strictObject({ finalizer: z.string(), onFailure: z.enum(['hold', 'release']) });
  const schema = z.strictObject({ rules: z.array(z.union([preset, rule])) });
  const check = (entry) => validate(schema, parseYaml(`rules:\n- ${entry}`, { file: 'f' })[0], 'f');

  test('a duration becomes milliseconds', () => {
    expect(check('preset: zombies\n  with: {minAge: 90s}').rules[0].with.minAge).toBe(90_000);
  });

  test.each([
    ['preset: k3k-polcy', /f:2: rules\[0\].preset must be one of .*Did you mean "k3k-policy"/],
    ['preset: zombies\n  with:\n    minage: 1m', /f:4: .*Did you mean "minAge"/],
    ['preset: zombies\n  with:\n    minAge: 90', /f:4: rules\[0\].with.minAge is not a duration/],
    ['preset: zombies\n  with:\n    minAge: soon', /f:4: rules\[0\].with.minAge is not a duration/],
    ['finalizer: a\n  onFailure: relase', /f:3: .*Did you mean "release"/],
  ])('the mistake in %j is found inside unions', (entry, message) => {
    expect(() => check(entry)).toThrow(message);
  });
});
