import type { RawCrd, RawWithConditions } from '../../../clients/kubernetes/raw.js';
import { groupBy, unique } from '../../../model/collections.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { drastic, inspect, kubectl, lookAt } from '../../../model/diagnosis/remedies.js';
import type { ReadFailure } from '../../../model/kubernetes/failures.js';
import { TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, resourceName, type ObjectIdentity, type ServiceRef } from '../../../model/kubernetes/objects.js';
import { inspectBackend, urlOrigin } from './backends.js';
import type { Inspector } from './inspector.js';
import { missingPermission } from './permissions.js';

interface RawApiService extends RawWithConditions {
  spec: { service?: ServiceRef };
}

async function unavailableApi(
  inspector: Inspector,
  { resource, detail }: ReadFailure,
  holdsUp: ObjectIdentity[],
): Promise<Finding> {
  // A read failure names the APIService, or the one kind whose list failed.
  const kind = inspector.discovery.types.find(({ type }) => resourceName(type) === resource)?.type;
  const name = kind ? `${kind.version}.${kind.group}` : resource;
  const [raw] = (await inspector.get<RawApiService>({ type: TYPES.apiService, name })).items;
  const subject = { type: TYPES.apiService, name, uid: raw?.metadata.uid ?? '' };
  const service = raw?.spec.service;
  const backend = await inspectBackend(inspector, service);
  const condition = raw?.status?.conditions?.find(({ type }) => type === 'Available');
  const removal =
    'Only if the API is gone for good. Whatever it still stores is no longer seen, and is never cleaned up.';
  return {
    cause: 'api-unavailable',
    subject,
    message: `${describe(subject)} is unavailable${raw && !service ? '' : `: ${backend.state}`}. No namespace can finish deleting until that API answers.`,
    evidence: [
      detail ?? 'Discovery marks the API as stale',
      ...(condition ? [`Available=${condition.status}: ${condition.message ?? condition.reason ?? ''}`] : []),
    ],
    root: `api/${name}`,
    remedies: [
      inspect(subject),
      ...backend.remedies,
      ...(service ? [drastic(kubectl('delete', subject, removal))] : [lookAt('get', '--raw', '/readyz?verbose')]),
    ],
    holdsUp,
  };
}

export async function failingConversion(
  inspector: Inspector,
  name: string,
  detail: string,
  holdsUp: ObjectIdentity[],
): Promise<Finding> {
  const [raw] = (await inspector.get<RawCrd>({ type: TYPES.crd, name })).items;
  const subject = { type: TYPES.crd, name, uid: raw?.metadata.uid ?? '' };
  const target = raw?.spec.conversion?.webhook?.clientConfig;
  const backend = await inspectBackend(inspector, target?.service, urlOrigin(target?.url));
  const patch = JSON.stringify({ spec: { conversion: { strategy: 'None', webhook: null } } });
  const risk = 'Serves stored objects unconverted, in every namespace. A write can then drop fields for good.';
  return {
    cause: 'conversion-unreachable',
    subject,
    message: `The conversion webhook of ${describe(subject)} fails: ${backend.state}. Its objects can be neither read nor deleted.`,
    evidence: [detail],
    root: `conversion/${name}`,
    remedies: [
      inspect(subject),
      ...backend.remedies,
      drastic(kubectl('patch', subject, risk, '--type', 'merge', '-p', patch)),
    ],
    holdsUp,
  };
}

async function unservedKind(inspector: Inspector, name: string, holdsUp: ObjectIdentity[]): Promise<Finding> {
  const [raw] = (await inspector.get<RawCrd>({ type: TYPES.crd, name })).items;
  const subject = { type: TYPES.crd, name, uid: raw?.metadata.uid ?? '' };
  const serve = JSON.stringify([{ op: 'replace', path: '/spec/versions/0/served', value: true }]);
  const risk = 'Serves its first version again, to every client. Leaks nothing.';
  return {
    cause: 'api-unavailable',
    subject,
    message: `The API server does not serve ${name}, so it is unknown whether its objects are gone. Serve a version of ${describe(subject)} again.`,
    evidence: raw?.spec.versions.map(({ name: version, served }) => `${version} has served: ${String(served)}`) ?? [
      'The CRD cannot be read, so it is unknown whether it still exists',
    ],
    root: `unserved/${name}`,
    remedies: [inspect(subject), kubectl('patch', subject, risk, '--type', 'json', '-p', serve)],
    holdsUp,
  };
}

/** What stands behind the read failures that keep `holdsUp` waiting. */
export async function diagnoseReadFailures(
  inspector: Inspector,
  readFailures: readonly ReadFailure[],
  holdsUp: [ObjectIdentity, ...ObjectIdentity[]],
): Promise<Finding[]> {
  const groups = groupBy(readFailures, ({ why, resource }) => (why === 'forbidden' ? why : `${why}/${resource}`));
  return Promise.all(
    [...groups.values()].map(async (group) => {
      const [readFailure] = group;
      if (readFailure.why === 'unavailable') return unavailableApi(inspector, readFailure, holdsUp);
      if (readFailure.why === 'unserved') return unservedKind(inspector, readFailure.resource, holdsUp);
      if (readFailure.why === 'conversion')
        return failingConversion(inspector, readFailure.resource, readFailure.detail ?? '', holdsUp);
      const { verb, namespace } = readFailure;
      const resources = unique(
        group.filter((one) => one.verb === verb && one.namespace === namespace).map(({ resource }) => resource),
      );
      const evidence = [
        'What cannot be read is never taken to be gone',
        ...(inspector.inWorker ? ['With --allow-unverified a teardown goes on past kinds that it cannot list'] : []),
      ];
      return { ...(await missingPermission(inspector, holdsUp[0], { verb, resources, namespace, evidence })), holdsUp };
    }),
  );
}
