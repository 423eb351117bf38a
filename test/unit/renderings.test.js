import { renderDot } from '../../dist/starters/cli/renderings/dot.js';
import { renderMarkdown } from '../../dist/starters/cli/renderings/markdown.js';
import { live, planFor, PROTECTED, type } from './support/worlds.js';

const HOSTILE = '"]-->x[`<img src=x> [a](//b) @team | $$x$$ &amp; \\N ```\n%%{init}%%';
const pictureIn = (markdown) => /^```mermaid\n(.*?)\n```$/ms.exec(markdown)[1];

function crowdedPlan() {
  const kinds = Array.from({ length: 40 }, (_, i) => type('example.com', `Kind${i}`));
  const namespaces = Array.from({ length: 400 }, (_, i) => live('namespace', `team-${i}`));
  const contents = namespaces.flatMap(({ name }, n) => {
    const owner = live(kinds[n % 40], `${name}/${'o'.repeat(250)}`, { wave: String(n % 97), labels: PROTECTED });
    const owned = (_, i) => live(kinds[(n + i) % 40], `${name}/${i}-${'`x'.repeat(120)}`, { owners: [owner] });
    return [owner, ...Array.from({ length: 23 }, owned)];
  });
  return planFor(namespaces, contents);
}

test('a comment on 10,000 objects in 400 namespaces fits GitHub, with a picture that can be read', () => {
  const plan = crowdedPlan();
  plan.warnings.push(...Array(100).fill('` '.repeat(1000)));
  const markdown = renderMarkdown(plan, 'namespaces --all', []);
  expect(markdown).toMatch(/^### Refused: .*\n\n\*\*10,000 objects\*\* in \d+ waves, across 400 namespaces/);
  expect(markdown.length).toBeLessThan(62_000);
  expect(markdown.endsWith('</details>')).toBe(true);
  expect(pictureIn(markdown).match(/^ {4}b/gm).length).toBeLessThanOrEqual(24);
  expect(pictureIn(markdown).match(/->/g).length).toBeLessThanOrEqual(14);
  expect(renderDot(plan, 'all').filter((line) => /^ +n\d+ \[/.test(line))).toHaveLength(10_000);
});

test('names stay text in Markdown, Mermaid and dot', () => {
  const plan = planFor([live('clusterRole', 'x', { name: HOSTILE })]);
  plan.warnings.push(`Not found: ${HOSTILE}.`);
  const markdown = renderMarkdown(plan, HOSTILE, []);
  const outsideCode = markdown.replace(/^(`{3,}).*\n[^]*?\n\1$/gm, '').replace(/(`+)(?!`).*?(?<!`)\1(?!`)/g, '');
  expect(outsideCode).not.toMatch(/<img|\]\(|@team|\$\$|&amp|`/);
  expect(pictureIn(markdown)).toMatch(/^ {4}b0_0\["ClusterRole<br>([A-Za-z\d ,/]|#\d+;)+"\]$/m);
  expect(renderDot(plan, 'x')).toContainEqual(
    expect.stringMatching(/^ +n0 \[label="ClusterRole\\n\\"\]-->x.* &amp;amp; \\\\N ```\\\\u000a%%\{init\}%%"\];$/),
  );
});

test('the picture has a box for each kind in each wave, and says why one goes before another', () => {
  const [a, b] = ['a', 'b'].map((name) => live('deployment', `${name}/web`));
  const sets = [a, b].map((owner) => live('replicaSet', `${owner.namespace}/web-1`, { owners: [owner] }));
  const picture = pictureIn(renderMarkdown(planFor([a, b], sets), 'web', []));
  expect(picture).toContain('b0_0["2 Deployments<br>in 2 namespaces"]');
  expect(picture).toContain('b0_0 -->|"owns"| b0_1');
});

test('an empty plan has no picture', () => {
  expect(renderMarkdown(planFor([]), 'namespace/gone', [])).toMatch(/Nothing to delete\.\n\n<details>/);
});
