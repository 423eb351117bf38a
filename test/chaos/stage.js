import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { OPERATOR } from '../lab/accounts.js';
import * as make from '../lab/fixtures.js';
import { widgetCrd } from '../lab/operator.js';
import { writeManifests } from '../lab/pruning.js';
import { installPresetCrds, writeConfig } from '../lab/watching.js';
import { mirrorCrd } from './copier.js';
import { cast } from './roles.js';

export const tenantCrd = make.crd({ group: 'example.com', kind: 'Tenant', scope: 'Cluster' });
export const kustomizationCrd = make.crd({ group: 'kustomize.toolkit.fluxcd.io', kind: 'Kustomization' });
export const TENANT_FINALIZER = 'example.com/tenant-cleanup';
export const TENANT_LABEL = 'example.com/tenant';
export const SYNCED = { namespace: 'synced', labels: { app: 'synced' } };

/** Installs what the scenarios share. Returns the config of the workers and the watcher, and the source of a prune. */
export async function setStage(lab) {
  const { kube } = lab;
  await Promise.all([
    installPresetCrds(lab, /^(gateway|aws|k3k)/),
    ...[widgetCrd, tenantCrd, mirrorCrd, kustomizationCrd].map(kube.installCrd),
  ]);
  await kube.createAll([
    ...[OPERATOR, SYNCED.namespace].map((name) => cast('bystander', make.namespace(name))),
    { ...make.configMap(OPERATOR, 'aws-account-operator-configmap'), data: { 'payer-account-ids': '111122223333' } },
  ]);
  const source = join(lab.dir, 'manifests');
  mkdirSync(source);
  writeManifests(join(source, 'first.yaml'), [make.configMap(SYNCED.namespace, 'first', { labels: SYNCED.labels })]);

  const retry = { interval: '500ms', backoff: 2, maxInterval: '5s' };
  const settings = {
    rules: [
      { preset: 'vitistack-security-policy', retry },
      { preset: 'k3k-policy', retry },
      {
        preset: 'aws-account-operator',
        namespaces: [OPERATOR],
        retry,
        with: { recheckEvery: '5s', zombies: { enabled: true, minAge: '0s', every: '15s' } },
      },
      {
        name: 'tenants',
        kinds: ['tenants.example.com'],
        finalizer: TENANT_FINALIZER,
        addFinalizer: true,
        retry,
        cleanup: { type: 'dependants', kinds: ['configmaps'], label: TENANT_LABEL },
      },
    ],
    adopt: [{ kinds: ['configmaps'], selector: 'watch=adopt', after: '2s' }],
    expire: [
      { kinds: ['configmaps'], selector: 'watch=expire', maxAtOnce: 1000, window: '10s' },
      { kinds: ['configmaps'], selector: 'watch=approve', maxAtOnce: 0, window: '10s' },
    ],
    prune: [
      {
        name: 'synced',
        every: '15s',
        threshold: { percent: 50, count: 1000 },
        provider: {
          type: 'kubernetes',
          sources: [source],
          kinds: ['configmaps'],
          selector: 'app=synced',
          namespace: SYNCED.namespace,
        },
      },
    ],
    // The commands run without this config, so only the worker's guard stands before these.
    guards: { protectedObjects: [{ name: '*-vault' }] },
    notifications: { events: ['blocked', 'approval-needed', 'forced'] },
    watcher: { watchFor: '6s' },
  };
  return { settings, config: writeConfig(lab, settings), source };
}
