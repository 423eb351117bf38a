const GATEWAY_API = 'gateway.networking.k8s.io';
const PREFIX = 'securitypolicies.vitistack.io/';

export const ROUTE_FINALIZER = `${PREFIX}finalizer`;
export const OPT_IN = `${PREFIX}default-action`;
export const MANAGED_BY = `${PREFIX}managed-by`;

const SPECS = {
  HTTPRoute: { parentRefs: [{ name: 'edge' }] },
  GRPCRoute: { parentRefs: [{ name: 'edge' }] },
  Gateway: { gatewayClassName: 'envoy', listeners: [{ name: 'http', port: 80, protocol: 'HTTP' }] },
};

/** A route as the operator leaves it. */
export const route = (namespace, name, { kind = 'HTTPRoute', ...meta } = {}) => ({
  apiVersion: `${GATEWAY_API}/v1`,
  kind,
  metadata: {
    namespace,
    name,
    finalizers: [ROUTE_FINALIZER],
    annotations: { [OPT_IN]: 'deny', [MANAGED_BY]: 'operator' },
    ...meta,
  },
  spec: SPECS[kind],
});

export const target = (name, kind = 'HTTPRoute') => ({ group: GATEWAY_API, kind, name });

export const policy = (namespace, name, targets, meta) => ({
  apiVersion: 'gateway.envoyproxy.io/v1alpha1',
  kind: 'SecurityPolicy',
  metadata: { namespace, name, ...meta },
  spec: { ...(Array.isArray(targets) ? { targetRefs: targets } : targets), authorization: { defaultAction: 'Deny' } },
});
