import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { selects } from '../../dist/model/kubernetes/admission.js';
import { configJsonSchema } from '../../dist/model/config/config.js';
import { judgePolicy } from '../../dist/model/rules/attachment.js';
import { mayBeHiddenBy } from '../../dist/model/rules/installed.js';
import { parseSelector } from '../../dist/model/kubernetes/selector.js';
import { loadConfig } from '../../dist/starters/input/config.js';
import { scratch } from './support/scratch.js';

const inRoot = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

function load(content) {
  writeFileSync(join(scratch, 'c.yaml'), `apiVersion: durable-teardown.dev/v1\nkind: Config\n${content}`);
  return loadConfig(join(scratch, 'c.yaml'));
}

const custom = (cleanup, rest = '') =>
  `rules:\n  - name: a\n    kinds: [cm]\n    finalizer: example.com/a\n    cleanup:\n      ${cleanup}\n${rest}`;

describe('the config', () => {
  test('gives a preset as the rule that anyone could have written', async () => {
    const { rules } = await load(
      'rules:\n  - preset: k3k-policy\n    with: { label: example.com/bound }\n    retry: { attempts: 2 }',
    );
    const [{ retry, ...rule }] = rules;
    expect(rule).toMatchObject({
      name: 'k3k-policy',
      onExhausted: 'release',
      addFinalizer: false,
      cleanup: { label: 'example.com/bound', clearStatus: { field: 'policy' } },
    });
    expect(retry).toEqual({ attempts: 2, interval: 2000, backoff: 2, maxInterval: 60_000 });
    expect((await load(`rules: [${JSON.stringify({ ...rule, retry: { attempts: 2 } })}]`)).rules).toEqual(rules);
  });

  test.each([
    ['{ preset: vitistack-security-policy }', ['securitypolicies.gateway.envoyproxy.io']],
    ['{ preset: vitistack-security-policy, with: { policyKind: mypolicies } }', []],
    ['{ preset: k3k-policy, optionalKinds: [] }', []],
    ['{ preset: aws-account-operator, kinds: [acounts] }', []],
  ])("calls only a preset's own kinds optional: %s", async (rule, optional) => {
    expect((await load(`rules: [${rule}]`)).rules[0].optionalKinds ?? []).toEqual(optional);
  });

  test.each([
    [
      custom('{ type: dependants, kinds: [cm], label: a }', '    optionalKinds: [configmaps]'),
      /:9: rules\[0\].optionalKinds has "configmaps", which is not among .*: cm/,
    ],
    ['rules:\n  - preset: k3k-polcy', /:4: rules\[0\].preset .*Did you mean "k3k-policy"/],
    ['rules:\n  - prest: k3k-policy', /:4: rules\[0\].prest .*Did you mean "preset"/],
    ['rules:\n  - preset: k3k-policy\n    headstart: 1m', /:5: .*Did you mean "headStart"/],
    ['rules:\n  - preset: k3k-policy\n    headStart: 5', /:5: rules\[0\].headStart is not a duration/],
    [
      'rules:\n  - preset: k3k-policy\n    retry: { interval: soon }',
      /:5: rules\[0\].retry.interval is not a duration/,
    ],
    ['rules:\n  - preset: k3k-policy\n    with:\n      lable: a', /:6: .*Did you mean "label"/],
    ['rules:\n  - preset: k3k-policy\n    onExhausted: relase', /:5: .*Did you mean "release"/],
    ['rules:\n  - preset: k3k-policy\n    finalizer: kubernetes.io/pvc-protection', /:5: .*Kubernetes' own/],
    ['rules:\n  - preset: k3k-policy\n  - preset: k3k-policy', /:5: rules\[1\] has the name of an earlier rule/],
    [
      'rules:\n  - preset: k3k-policy\n  - { preset: k3k-policy, name: b }',
      /:5: rules\[1\] may release the same finalizer/,
    ],
    [custom('type: dependents'), /:8: .*Did you mean "dependants"/],
    [custom('type: dependants\n      kinds: [cm]'), /cleanup.label is missing/],
    [
      custom('{ type: workflow, workflowType: a, taskQueue: b }', '    headStart: x'),
      /:9: .*headStart is not a duration/,
    ],
    ['expire:\n  - kinds: [ns]\n    selector: "a b"', /:5: .*must be a label selector/],
    ['expire:\n  - kinds: [ns]\n    spellings: [kube-janiter]', /:5: .*Did you mean "kube-janitor"/],
    ['adopt:\n  - after: 1m', /adopt\[0\].kinds is missing/],
  ])('reports the mistake in %j', async (content, message) => {
    await expect(load(content)).rejects.toThrow(message);
  });

  test.each([
    [{ namespaces: ['a'] }, { namespaces: ['b'] }, true],
    [{ selector: 'tier=a' }, { selector: 'tier in (b,c)' }, true],
    [{ kinds: ['secrets'] }, { kinds: ['configmaps'] }, true],
    [{ namespaces: ['a'] }, { namespaces: ['b', 'a'] }, false],
    [{ namespaces: ['a*'] }, { namespaces: ['b'] }, false],
    [{ selector: 'tier=a' }, { selector: 'team=b' }, false],
    [{ kinds: ['cm'] }, { kinds: ['configmaps'] }, false],
  ])('accepts rules scoped by %j and %j on one finalizer: %s', async (a, b, accepted) => {
    const rules = [a, b].map((scope, index) => ({ preset: 'k3k-policy', name: `r${index}`, ...scope }));
    expect(
      await load(`rules: ${JSON.stringify(rules)}`).then(
        () => true,
        () => false,
      ),
    ).toBe(accepted);
  });

  test('has a committed JSON Schema that "npm run schema" would write again', () => {
    expect(JSON.parse(readFileSync(inRoot('config.schema.json'), 'utf8'))).toEqual(configJsonSchema());
  });

  test.each(readdirSync(inRoot('examples'), { recursive: true }).filter((file) => file.endsWith('.yaml')))(
    'in examples/%s loads',
    async (file) => {
      expect((await loadConfig(inRoot(`examples/${file}`))).rules).not.toEqual([]);
    },
  );
});

describe('a selector', () => {
  test.each([
    ['a=1', true],
    ['a == 1, example.com/b', true],
    ['a!=1', false],
    ['c!=1,!c', true],
    ['a in (2, 1),example.com/b notin (x,y)', true],
    ['example.com/b=', true],
    ['constructor', false],
  ])('%s matches: %s', (text, expected) => {
    expect(selects(parseSelector(text), { a: '1', 'example.com/b': '' })).toBe(expected);
  });

  test.each(['', ' ', ',', 'a=1,', 'a b', 'a in ()', 'a=b=c', 'a>1', '=1'])('%j is none', (text) => {
    expect(parseSelector(text)).toBeUndefined();
  });
});

test('a policy is deleted only if it is the own one with no other target, and a detach keeps every other target', () => {
  const group = 'gateway.networking.k8s.io';
  const route = { type: { group, kind: 'HTTPRoute' }, namespace: 'shop', name: 'web' };
  const ref = fc.record({
    group: fc.constantFrom(group, 'example.com'),
    kind: fc.constantFrom('HTTPRoute', 'Gateway'),
    name: fc.constantFrom('web', 'api'),
  });
  const specs = fc.record(
    { targetRef: ref, targetRefs: fc.array(ref, { maxLength: 3 }), targetSelectors: fc.constant([{}]) },
    { requiredKeys: [] },
  );
  const refsOf = ({ targetRef, targetRefs }) => [targetRef, targetRefs].flat().filter(Boolean);
  const isOther = (one) => `${one.group}/${one.kind}/${one.name}` !== `${group}/HTTPRoute/web`;
  const seen = new Set();
  const holds = (spec, isOwn, trigger) => {
    const verdict = judgePolicy(spec, isOwn, route, trigger);
    const others = refsOf(spec).filter(isOther);
    seen.add(verdict.action);
    expect(verdict.action === 'none').toBe(others.length === refsOf(spec).length);
    if (verdict.action === 'delete') expect([isOwn, others, spec.targetSelectors]).toEqual([true, [], undefined]);
    if (verdict.action === 'detach')
      expect([isOwn || trigger === 'deleted', refsOf({ ...spec, ...verdict.spec })]).toEqual([true, others]);
  };
  fc.assert(fc.property(specs, fc.boolean(), fc.constantFrom('deleted', 'opted-out'), holds), {
    seed: 4,
    numRuns: 2000,
  });
  expect([...seen].sort()).toEqual(['delete', 'detach', 'leave', 'none']);
});

test.each([
  ['widgets.example.com', true],
  ['Widget', true],
  ['wd.example', true],
  ['widgets.v1beta1.example.com', true],
  ['widgets.example.org', false],
  ['widgets.exam', false],
])('the unserved CRD widgets.example.com may hide the kind %s: %s', (kind, expected) => {
  const discovery = { types: [], unavailable: [], unserved: ['widgets.example.com'] };
  expect(mayBeHiddenBy(discovery, kind) !== undefined).toBe(expected);
});
