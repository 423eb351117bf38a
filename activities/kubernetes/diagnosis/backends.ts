import type { RawObject } from '../../../clients/kubernetes/raw.js';
import { READ_ONLY, type Remedy } from '../../../model/diagnosis/blockers.js';
import { TYPES } from '../../../model/kubernetes/kinds.js';
import type { ServiceRef } from '../../../model/kubernetes/objects.js';
import type { Inspector } from './inspector.js';

interface RawService extends RawObject {
  spec: { type?: string };
}

interface RawSlice extends RawObject {
  endpoints?: { conditions?: { ready?: boolean } }[] | null;
}

const DNS_LABEL = /^[a-z0-9][-a-z0-9]*$/;

export interface Backend {
  /** Known to be unable to answer. */
  down: boolean;
  /** A clause, such as "Service shop/hook does not exist". */
  state: string;
  remedies: Remedy[];
}

/** Judges the Service behind a webhook or APIService from the API alone. It never calls the backend. */
export async function inspectBackend(
  inspector: Inspector,
  service: ServiceRef | undefined,
  origin?: string,
): Promise<Backend> {
  if (!service)
    return { down: false, state: origin ? `its backend is ${origin}` : 'its backend could not be read', remedies: [] };
  const { namespace, name } = service;
  const label = `Service ${namespace}/${name}`;
  // The API server accepts any text in a reference to a Service.
  if (!DNS_LABEL.test(namespace) || !DNS_LABEL.test(name))
    return { down: true, state: `${label} does not exist`, remedies: [] };
  const remedies = [{ words: ['kubectl', 'get', 'services,endpointslices,pods', '-n', namespace], risk: READ_ONLY }];
  const found = await inspector.get<RawService>({ type: TYPES.service, namespace, name });
  const [raw] = found.items;
  if (found.readFailures.length > 0) return { down: false, state: `${label} could not be read`, remedies };
  if (!raw) return { down: true, state: `${label} does not exist`, remedies };
  if (raw.spec.type === 'ExternalName') return { down: false, state: `${label} points outside the cluster`, remedies };
  const slices = await inspector.list<RawSlice>(
    { type: TYPES.endpointSlice, labelSelector: `kubernetes.io/service-name=${name}` },
    namespace,
  );
  if (slices.readFailures.length > 0)
    return { down: false, state: `the endpoints of ${label} could not be read`, remedies };
  const ready = slices.items.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false));
  return { down: !ready, state: `${label} has ${ready ? '' : 'no '}ready endpoints`, remedies };
}

export function urlOrigin(url: string | undefined): string | undefined {
  return url !== undefined && URL.canParse(url) ? new URL(url).origin : undefined;
}
