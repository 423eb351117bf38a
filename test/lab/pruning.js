import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from './fixtures.js';

export const OURS = { labels: { app: 'shop' } };

/** The object as `kubectl apply` would create it, without the cost of running kubectl. */
export function applied(object) {
  const annotations = {
    ...object.metadata.annotations,
    'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(object),
  };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function writeManifests(file, objects) {
  writeFileSync(file, objects.map((object) => JSON.stringify(object)).join('\n---\n'));
  return file;
}

/** A namespace of applied ConfigMaps, and a directory that desires some of them. */
export async function createShop(lab, { desired = ['wanted'], stale = ['stale'] } = {}) {
  const ns = make.uniqueName('shop');
  const map = (name, meta) => make.configMap(ns, name, { ...OURS, ...meta });
  await lab.kube.createAll([make.namespace(ns), ...[...desired, ...stale].map((name) => applied(map(name)))]);
  const dir = join(lab.dir, ns);
  mkdirSync(dir);
  const desire = (names) =>
    writeManifests(
      join(dir, 'all.yaml'),
      names.map((name) => map(name)),
    );
  desire(desired);
  const scope = (kinds = 'configmaps') => ['-n', ns, '-l', 'app=shop', '--kinds', kinds];
  return {
    ns,
    dir,
    map,
    desire,
    scope,
    provider: { type: 'kubernetes', sources: [dir], kinds: ['configmaps'], selector: 'app=shop', namespace: ns },
    prune: (args = [], { kinds, sources = [dir], ...options } = {}) =>
      lab.teardown(
        ['prune', ...sources.flatMap((source) => ['-f', source]), ...scope(kinds), '--yes', '-o', 'json', ...args],
        options,
      ),
    async names() {
      const maps = await lab.kube.list('v1', 'ConfigMap', { namespace: ns });
      return maps.map(({ metadata }) => metadata.name).filter((name) => name !== 'kube-root-ca.crt');
    },
  };
}

export const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

export const whyByName = (leftovers) => Object.fromEntries(leftovers.map(({ object, why }) => [object.name, why]));
