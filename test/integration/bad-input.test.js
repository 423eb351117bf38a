import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import * as make from '../lab/fixtures.js';
import { startLab } from '../lab/index.js';
import { areUntouched } from '../lab/plans.js';
import { reservePorts } from '../lab/ports.js';
import { productWrites } from '../lab/teardowns.js';

let lab;
const bystander = make.configMap('default', 'settings');

beforeAll(async () => {
  lab = await startLab({ temporal: false });
  await lab.kube.create(bystander);
  const hidden = make.crd({ group: 'hidden.test', kind: 'Cog' });
  hidden.spec.versions[0].served = false;
  await lab.kube.create(hidden);
  const { ports, release } = await reservePorts(['closed']);
  lab.onStop(release);
  const kubeconfig = readFileSync(lab.kubeconfig, 'utf8');
  // A good object comes first: a file that goes wrong later must not be half carried out.
  const after = (text) => `${stringify(bystander)}---\n${text}`;
  const aliases = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`);
  const files = {
    'closed.kubeconfig': kubeconfig.replace(lab.server, `https://127.0.0.1:${ports.closed}`),
    'expired.kubeconfig': kubeconfig.replace(/token: .*/, 'token: expired'),
    'broken.yaml': after('kind: [\n'),
    'misspelt.yaml': after('{apiVersion: v1, kind: Secrett, metadata: {name: a}}'),
    'wrong-group.yaml': after('{apiVersion: v1, kind: Deployment, metadata: {name: a}}'),
    'misspelt-removed.yaml': after('{apiVersion: policy/v1beta1, kind: PodSecurityPolcy, metadata: {name: a}}'),
    'misspelt-group.yaml': after('{apiVersion: netwrking.k8s.io/v1, kind: Ingres, metadata: {name: a}}'),
    'unserved.yaml': after('{apiVersion: hidden.test/v1, kind: Cog, metadata: {name: a}}'),
    'aliases.yaml': after(['a0: &a0 x', ...aliases].join('\n')),
    'good.yaml': stringify(bystander),
    'empty.yaml': '---\n',
    'config.yaml': 'apiVersion: durable-teardown.dev/v1\nkind: Config\nguards:\n  protectedNamespace: [a]\n',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(lab.dir, name), text);
});
afterAll(() => lab?.stop());

test.concurrent.each(
  [
    ['no target', [], /Name a target/],
    ['a kind alone', ['configmaps'], /give a name, --selector or --all/],
    ['an unknown kind', ['cm/settings', 'deploymnt/a'], /no kind "deploymnt"\. Did you mean "deployment"\?/],
    ['an empty name', ['namespace/'], /"namespace\/" does not hold a valid name/],
    ['an empty selector', ['cm', '-l', ''], /--selector.* is empty/],
    ['a malformed selector', ['cm', '-l', 'app in'], /--selector "app in" was turned down/],
    ['an empty namespace', ['cm', '--all', '-n', ''], /--namespace.* is empty/],
    [
      'two namespaces for one name',
      ['cm/default/settings', '-n', 'shop'],
      /in namespace default, but --namespace is shop/,
    ],
    ['a name with a selector', ['cm/settings', '-l', 'a=b'], /take kinds alone/],
    ['a duration without a unit', ['cm/settings', '--timeout', '10'], /--timeout.* not a duration/],
    ['a limit that is no number', ['cm/settings', '--max-objects', '1k'], /--max-objects.* whole number/],
    ['a bare --force', ['cm/settings', '--force'], /has no --force.* --release-finalizer/],
    ['a missing file', ['-f', 'good.yaml', '-f', 'absent.yaml'], /absent\.yaml: /],
    ['an empty file', ['-f', 'empty.yaml'], /empty\.yaml: no Kubernetes objects/],
    ['broken YAML', ['-f', 'broken.yaml'], /broken\.yaml:\d+: /],
    ['an unknown kind in a file', ['-f', 'misspelt.yaml'], /misspelt\.yaml:9: .*"Secrett"\. Did you mean "secret/],
    ['a kind in the wrong group', ['-f', 'wrong-group.yaml'], /wrong-group\.yaml:9: .*Deployment in apps\/v1\?/],
    ['a misspelt removed kind', ['-f', 'misspelt-removed.yaml'], /:9: .*no kind "PodSecurityPolcy\.policy"/],
    ['a misspelt group and kind', ['-f', 'misspelt-group.yaml'], /:9: .*no kind "Ingres\.netwrking/],
    [
      'a kind whose CRD serves no version',
      ['-f', 'unserved.yaml'],
      /:9: The CRD cogs\.hidden\.test .* may still exist/,
    ],
    ['a file for another namespace', ['-f', 'good.yaml', '-n', 'shop'], /good\.yaml:1: .*--namespace is shop/],
    ['aliases that explode', ['-f', 'aliases.yaml'], /aliases\.yaml:\d+: YAML aliases .* limit of 8 MiB/],
    ['a misspelt guard', ['cm/settings', '--config', 'config.yaml'], /config\.yaml:4: .*"protectedNamespaces"/],
    ['no kubeconfig', ['cm/settings'], /No kubeconfig/i, { KUBECONFIG: undefined }],
    ['an unknown context', ['cm/settings', '--context', 'lob'], /"lob".*"lab"/],
    [
      'an unreachable cluster',
      ['cm/settings', '--kubeconfig', 'closed.kubeconfig'],
      /127\.0\.0\.1:\d+\) cannot be reached/,
    ],
    ['an expired token', ['cm/settings', '--kubeconfig', 'expired.kubeconfig'], /does not accept its credentials/],
    ["another cluster's ID", ['cm/settings', '--cluster-id', 'other'], /--cluster-id is other, but/],
  ].map(([what, args, message, env]) => ({ what, args, message, env })),
)('$what gets one message and exit 1, and nothing is deleted', async ({ args, message, env }) => {
  const { code, stdout, stderr } = await lab.teardown(['delete', '--yes', ...args], { env });
  expect(stderr).toMatch(message);
  expect(stderr).toMatch(/^error: [^\n]+\n$/);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(productWrites(lab)).toEqual([]);
  expect(await areUntouched(lab, [bystander])).toBe(true);
});
