import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { formatDuration, parseDuration } from '../../dist/model/text/duration.js';
import { clip, markdownBlock, markdownText, plural, printable, shellCommand } from '../../dist/model/text/text.js';
import { SEED } from './support/worlds.js';

const AWKWARD = [...' \'"\\$`!*?~#&;|<>(){}[],=%-a0fé😀\n\r\t\u001b\u007f\u0085\u009b\u2028\u202e'];
const awkward = fc.string({ unit: fc.constantFrom(...AWKWARD) });
const check = (...property) => fc.assert(fc.property(...property), { seed: SEED });

test.each(['C', 'C.UTF-8'])('bash reads a suggested command back word for word in the locale %s', (locale) => {
  const words = ['', '~', '$HOME', '{a,b}', "it's", ...AWKWARD, ...fc.sample(awkward, { seed: SEED, numRuns: 500 })];
  const command = shellCommand(['printf', '%s\\0', ...words]);
  const output = execFileSync('bash', [], { input: command, env: { PATH: process.env.PATH, LC_ALL: locale } });
  expect(output.toString().split('\0').slice(0, -1)).toEqual(words);
  expect(printable(command)).toBe(command);
});

test('printable text holds nothing that a terminal obeys', () => {
  expect(printable('é\u001b[2J\n\u202e')).toBe('é\\u001b[2J\\u000a\\u202e');
  check(awkward, (text) => !/[\p{Cc}\u2028\u202e]/u.test(printable(text)));
});

test('text cannot close the Markdown span or block that holds it', () => {
  expect(markdownText('`[a](b)')).toBe('`` `[a](b) ``');
  check(fc.string({ unit: fc.constantFrom('`', '```', 'a', '\n'), minLength: 1 }), (text) => {
    for (const markdown of [markdownText(text), markdownBlock([text])]) {
      const [fence, ...runs] = markdown.match(/`+/g);
      expect(runs.filter((run) => run.length >= fence.length)).toEqual([fence]);
    }
  });
});

test('clipping keeps to the length and never splits a character', () => {
  check(awkward, fc.integer({ min: 1, max: 8 }), (text, length) => {
    const clipped = clip(text, length);
    return clipped.length <= length && clipped.isWellFormed() && text.startsWith(clipped.replace(/…$/, ''));
  });
});

test('counts of kinds read as English', () => {
  const counted = ['Ingress', 'NetworkPolicy', 'Gateway', 'Endpoints'].map((kind) => plural(1200, kind));
  expect(counted).toEqual(['1,200 Ingresses', '1,200 NetworkPolicies', '1,200 Gateways', '1,200 Endpoints']);
  expect(plural(1, 'Pod')).toBe('1 Pod');
});

test('a duration is numbers with units', () => {
  expect(['0s', '250ms', '1.5s', '1h30m', '2w'].map(parseDuration)).toEqual([0, 250, 1500, 5_400_000, 1_209_600_000]);
});

test.each(['', '10', '-5s', '5 s', '5S', '1,5s', '1.s', '1h30', '5min', '1e3s', '9999w'])(
  '"%s" is no duration',
  (text) => {
    expect(parseDuration(text)).toBeUndefined();
  },
);

test('a formatted duration can be typed back in, and loses only its small units', () => {
  expect([0, 999, 61_000, 3_601_000, 90_000_000].map(formatDuration)).toEqual(['0ms', '999ms', '1m1s', '1h', '1d1h']);
  check(fc.nat(), (milliseconds) => {
    const typed = parseDuration(formatDuration(milliseconds));
    return typed <= milliseconds && typed >= milliseconds / 2;
  });
});
