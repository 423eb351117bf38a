import type { Condition, RawCrd, RawObject } from '../../../clients/kubernetes/raw.js';
import { READ_ONLY, type Finding } from '../../../model/blockers.js';
import { groupBy, unique } from '../../../model/collections.js';
import type { Gap } from '../../../model/gaps.js';
import { TYPES } from '../../../model/kinds.js';
import { describe, type Pinned, type ServiceRef } from '../../../model/objects.js';
import { inspect, kubectl } from '../../../model/remedies.js';
import { listSome } from '../../../model/text.js';
import { inspectBackend, originOf } from './backends.js';
import type { Inspector } from './inspector.js';

interface RawApiService extends RawObject {
  spec: { service?: ServiceRef };
  status?: { conditions?: Condition[] };
}

async function unavailableApi(
  inspector: Inspector,
  { resource: name, detail }: Gap,
  holdsUp: Pinned[],
): Promise<Finding> {
  const [raw] = (await inspector.get<RawApiService>({ type: TYPES.apiService, name })).items;
  const subject = { type: TYPES.apiService, name, uid: raw?.metadata.uid ?? '' };
  const backend = await inspectBackend(inspector, raw?.spec.service);
  const condition = raw?.status?.conditions?.find(({ type }) => type === 'Available');
  const removal =
    'Only if the API is gone for good. Whatever it still stores is no longer seen, and is never cleaned up.';
  return {
    cause: 'api-unavailable',
    subject,
    message: `${describe(subject)} is unavailable, and ${backend.state}. Nothing can tell whether a namespace still has objects of that API.`,
    evidence: [
      detail ?? 'Discovery marks the API as stale',
      ...(condition ? [`Available=${condition.status}: ${condition.message ?? condition.reason ?? ''}`] : []),
    ],
    root: `api/${name}`,
    remedies: [inspect(subject), ...backend.remedies, kubectl('delete', subject, removal)],
    holdsUp,
  };
}

export async function failingConversion(
  inspector: Inspector,
  name: string,
  detail: string,
  holdsUp: Pinned[],
): Promise<Finding> {
  const [raw] = (await inspector.get<RawCrd>({ type: TYPES.crd, name })).items;
  const subject = { type: TYPES.crd, name, uid: raw?.metadata.uid ?? '' };
  const target = raw?.spec.conversion?.webhook?.clientConfig;
  const backend = await inspectBackend(inspector, target?.service, originOf(target?.url));
  const patch = JSON.stringify({ spec: { conversion: { strategy: 'None', webhook: null } } });
  const risk = 'Serves stored objects unconverted, in every namespace. A write can then drop fields for good.';
  return {
    cause: 'conversion-unreachable',
    subject,
    message: `The conversion webhook of ${describe(subject)} fails, and ${backend.state}. Its objects can be neither read nor deleted.`,
    evidence: [detail],
    root: `conversion/${name}`,
    remedies: [inspect(subject), ...backend.remedies, kubectl('patch', subject, risk, '--type', 'merge', '-p', patch)],
    holdsUp,
  };
}

export interface MissingPermission {
  verb: string;
  resources: string[];
  namespace?: string;
  /** Unset for the process that asks. */
  account?: ServiceRef;
  evidence: string[];
}

export function missingPermission(
  subject: Pinned,
  { verb, resources, namespace, account, evidence }: MissingPermission,
): Finding {
  const who = account ? `ServiceAccount ${account.namespace}/${account.name}` : 'The identity in use';
  const place = namespace ? ['-n', namespace] : [];
  const identity = account ? ['--as', `system:serviceaccount:${account.namespace}:${account.name}`] : [];
  return {
    cause: 'forbidden',
    subject,
    message: `${who} may not ${verb} ${listSome(resources, 6)}${namespace ? ` in namespace ${namespace}` : ''}, which ${describe(subject)} waits on.`,
    evidence,
    root: `forbidden/${who}/${verb}/${resources.join()}`,
    remedies: [
      { words: ['kubectl', 'auth', 'can-i', verb, resources[0] ?? '', ...place, ...identity], risk: READ_ONLY },
    ],
    holdsUp: [subject],
  };
}

/** What stands behind the gaps that keep `holdsUp` waiting. */
export async function diagnoseGaps(
  inspector: Inspector,
  gaps: readonly Gap[],
  holdsUp: [Pinned, ...Pinned[]],
): Promise<Finding[]> {
  const groups = groupBy(gaps, ({ why, resource }) => (why === 'forbidden' ? why : `${why}/${resource}`));
  return Promise.all(
    [...groups.values()].map(async (group) => {
      const [gap] = group;
      if (gap.why === 'unavailable') return unavailableApi(inspector, gap, holdsUp);
      if (gap.why === 'conversion') return failingConversion(inspector, gap.resource, gap.detail ?? '', holdsUp);
      const { verb, namespace } = gap;
      const resources = unique(
        group.filter((one) => one.verb === verb && one.namespace === namespace).map(({ resource }) => resource),
      );
      const evidence = [
        'What cannot be read is never taken to be gone',
        'With --allow-unverified a teardown goes on past kinds that it cannot list',
      ];
      return { ...missingPermission(holdsUp[0], { verb, resources, namespace, evidence }), holdsUp };
    }),
  );
}
