import { UsageError } from '../../model/errors.js';
import type { TargetFlags } from '../cli/options.js';
import { say } from '../cli/output.js';
import type { Search } from '../input/find-files.js';
import type { Manifest } from '../input/manifests.js';

interface Name {
  kinds: string;
  namespace?: string;
  name: string;
}

export type TargetRequest =
  | { form: 'names'; names: Name[] }
  | { form: 'selection'; kinds: string }
  | { form: 'manifests'; manifests: Manifest[] };

/** Anything else would change the path of a request, and so what it reaches. */
function checkName(name: string, source: string): string {
  if (name.trim() === '' || /^\.\.?$|[/%]/.test(name)) throw new UsageError(`${source} does not hold a valid name.`);
  return name;
}

export function checkNamespace(namespace: string | undefined, source: string): void {
  if (namespace !== undefined && !/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(namespace)) {
    throw new UsageError(`${source}: "${namespace}" is not a valid namespace name.`);
  }
}

function parseName(word: string, flagged: string | undefined): Name {
  const [kinds = '', first, second, extra] = word.split('/');
  if (first === undefined || extra !== undefined)
    throw new UsageError(`The target "${word}" must be KIND/NAME or KIND/NAMESPACE/NAME.`);
  if (second !== undefined) checkNamespace(first, `The target "${word}"`);
  if (second !== undefined && flagged !== undefined && flagged !== first)
    throw new UsageError(`The target "${word}" is in namespace ${first}, but --namespace is ${flagged}.`);
  return {
    kinds,
    name: checkName(second ?? first, `The target "${word}"`),
    ...(second !== undefined && { namespace: first }),
  };
}

/** As in kubectl, only -R reaches into subdirectories: reading more would delete more. */
export function searchOf({ recursive }: Pick<TargetFlags, 'recursive'>): Search {
  const passOver = (directory: string): void => {
    say(`warning: The subdirectory ${directory} is not read. -R reads subdirectories.`);
  };
  return recursive ? {} : { passOver };
}

/** Reads targets as kubectl writes them, and any manifests that they name. It needs no cluster. */
export async function parseTargets(words: readonly string[], flags: TargetFlags): Promise<TargetRequest> {
  const { filename, selector, all, allNamespaces } = flags;
  const [first, ...rest] = words;
  const selecting = selector !== undefined || all === true;
  checkNamespace(flags.namespace, '--namespace');
  if (filename) {
    if (first !== undefined || selecting || allNamespaces)
      throw new UsageError('--filename cannot be combined with other targets, --selector, --all or -A.');
    const manifests = await (await import('../input/manifests.js')).readManifests(filename, searchOf(flags));
    for (const { name, namespace, where } of manifests) {
      checkName(name, `${where}: metadata.name`);
      checkNamespace(namespace, where);
    }
    return { form: 'manifests', manifests };
  }
  if (first === undefined)
    throw new UsageError('Name a target, such as namespace/shop, configmaps -l app=x, or -f FILE.');
  if (selecting) {
    if (rest.length > 0 || first.includes('/'))
      throw new UsageError('--selector and --all take kinds alone, such as configmaps,secrets, and no names.');
    return { form: 'selection', kinds: first };
  }
  if (allNamespaces) throw new UsageError('-A needs --selector or --all. A name belongs to one namespace: use -n.');
  if (first.includes('/')) return { form: 'names', names: words.map((word) => parseName(word, flags.namespace)) };
  if (rest.length === 0)
    throw new UsageError(
      `Say which ${first}: give a name, --selector or --all. If ${first} is a name, put its kind first, as in namespace/${first}.`,
    );
  return {
    form: 'names',
    names: rest.map((name) => ({ kinds: first, name: checkName(name, `The target "${first} ${name}"`) })),
  };
}
