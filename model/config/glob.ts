import { RegExpParser, type AST } from '@eslint-community/regexpp';
import picomatch from 'picomatch';

interface Options {
  dot?: boolean;
  nocase?: boolean;
}

/** Takes the offsets in a name at which a part of a pattern may start, and gives those at which it may end. */
type Step = (starts: ReadonlySet<number>, run: Run) => ReadonlySet<number>;

interface Run {
  name: string;
  /** The offsets at which each loop has been entered. What follows from one needs working out only once. */
  entered: Map<Step, Set<number>>;
  /** Whether each lookaround holds, by offset. */
  verdicts: Map<Step, boolean[]>;
}

/** picomatch's own time grows with the cube of their nesting. */
export const MOST_GROUPS = 100;

/** With so few choices to go back on, JavaScript's own engine is quick on any name, and it is far quicker on most. */
const SIMPLE = /^[\w.:?-]*(?:\*[\w.:?-]*){0,2}$/;

/**
 * picomatch says what a glob means, as a regular expression. JavaScript would try each way through that in turn, which
 * for `*a*a*a*a*a*a*a*a*b` takes years, so all the ways are followed at once. Throws where that cannot be done.
 */
export function compileGlob(glob: string, options: Options = {}): (name: string) => boolean {
  if (SIMPLE.test(glob)) {
    const matches = picomatch(glob, options);
    // With a second argument, as from `some`, picomatch answers with an object, which is always true.
    return (name) => matches(name);
  }
  if (glob.split('(', MOST_GROUPS + 2).length > MOST_GROUPS + 1) throw new SyntaxError('A glob has too many groups');
  const { source, flags } = picomatch.makeRe(glob, options);
  const step = stepFor(new RegExpParser().parsePattern(source), flags);
  return (name) =>
    name !== '' && (name === glob || step(new Set([0]), { name, entered: new Map(), verdicts: new Map() }).size > 0);
}

function stepFor(node: AST.Pattern | AST.Element, flags: string): Step {
  switch (node.type) {
    case 'Pattern':
    case 'Group':
    case 'CapturingGroup':
      return anyOf(node.alternatives, flags);
    case 'Quantifier':
      return repeated(node, flags);
    case 'Backreference':
      throw new SyntaxError('A glob cannot refer back to a group');
    case 'Assertion':
      if (node.kind === 'lookahead' || node.kind === 'lookbehind') return lookingAround(node, flags);
      return single(new RegExp(node.raw, `${flags}y`));
    case 'Character':
      return single(new RegExp(`\\u${node.value.toString(16).padStart(4, '0')}`, `${flags}y`));
    default:
      return single(new RegExp(node.raw, `${flags}y`));
  }
}

/** One character, or a boundary such as `$`. */
function single(sticky: RegExp): Step {
  return (starts, { name }) => {
    const ends = new Set<number>();
    for (const start of starts) {
      sticky.lastIndex = start;
      if (sticky.test(name)) ends.add(sticky.lastIndex);
    }
    return ends;
  };
}

function anyOf(alternatives: AST.Alternative[], flags: string): Step {
  const sequences = alternatives.map(({ elements }) => elements.map((element) => stepFor(element, flags)));
  return (starts, run) =>
    new Set(sequences.flatMap((steps) => [...steps.reduce((at, step) => (at.size > 0 ? step(at, run) : at), starts)]));
}

/** picomatch writes no count above 2. */
function repeated({ element, min, max }: AST.Quantifier, flags: string): Step {
  if (max === Infinity && min <= 1) return looping(stepFor(element, flags), min === 0);
  if (max > 2) throw new SyntaxError('A glob cannot count repetitions');
  const copies = Array.from({ length: max }, () => stepFor(element, flags));
  return (starts, run) =>
    copies.reduce((at, step, index) => (index < min ? step(at, run) : new Set([...at, ...step(at, run)])), starts);
}

function looping(step: Step, mayBeSkipped: boolean): Step {
  return (starts, run) => {
    const entered = run.entered.get(step) ?? new Set();
    run.entered.set(step, entered);
    const ends = new Set<number>();
    let reached = mayBeSkipped ? starts : step(starts, run);
    for (;;) {
      const fresh = [...reached].filter((at) => !entered.has(at));
      if (fresh.length === 0) return ends;
      for (const at of fresh) {
        entered.add(at);
        ends.add(at);
      }
      reached = step(new Set(fresh), run);
    }
  };
}

function lookingAround({ alternatives, kind, negate }: AST.LookaroundAssertion, flags: string): Step {
  const step = anyOf(alternatives, flags);
  function holds(at: number, run: Run): boolean {
    const from = kind === 'lookahead' ? [at] : Array.from({ length: at + 1 }, (_, start) => start);
    const ends = step(new Set(from), { ...run, entered: new Map() });
    return (kind === 'lookahead' ? ends.size > 0 : ends.has(at)) !== negate;
  }
  return (starts, run) => {
    const verdicts = run.verdicts.get(step) ?? [];
    run.verdicts.set(step, verdicts);
    return new Set([...starts].filter((at) => (verdicts[at] ??= holds(at, run))));
  };
}

/** For the names of kinds and objects, in which neither case nor a leading dot means anything. */
export function compileNameGlob(pattern: string): (name: string) => boolean {
  return compileGlob(pattern, { dot: true, nocase: true });
}
