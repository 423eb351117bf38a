import { findType, findTypes } from '../../dist/model/kubernetes/discovery.js';
import { resourceName } from '../../dist/model/kubernetes/objects.js';
import { KINDS, type } from './support/worlds.js';

const served = (one, aliases = [], more) => ({ type: one, aliases, verbs: ['list', 'delete'], ...more });
const discovery = {
  unavailable: [],
  types: [
    served(KINDS.service, ['svc'], { categories: ['all'] }),
    served(type('', 'Binding'), [], { verbs: ['create'], categories: ['all'] }),
    served(KINDS.deployment, ['deploy'], { categories: ['all'] }),
    served(type('gateway.networking.k8s.io', 'Gateway')),
    served(type('networking.istio.io', 'Gateway')),
    served(type('serving.knative.dev', 'Service')),
  ],
};

test.each([
  ...['deploy', 'DEPLOYMENT', 'Deployment.Apps', 'deployments.v1.apps'].map((word) => [word, 'deployments.apps']),
  ['service', 'services'],
  ['services.v1.', 'services'],
  ['service.serving', 'services.serving.knative.dev'],
  ['gateway.networking.istio.io', 'gateways.networking.istio.io'],
])('%s means %s', (word, resource) => {
  expect(resourceName(findType(discovery, word))).toBe(resource);
});

test.each([
  ['gateway', 'ambiguous. Write gateways.gateway.networking.k8s.io or gateways.networking.istio.io.'],
  ['deploymnt', 'Did you mean "deployment"?'],
  ['deployments.app', 'Did you mean "deployments.apps"?'],
  ['binding', 'cannot be deleted'],
])('%s is turned down', (word, message) => {
  expect(() => findType(discovery, word)).toThrow(message);
});

test('a list of kinds holds each once, and a category only what can be deleted', () => {
  expect(findTypes(discovery, 'svc,All').map(resourceName)).toEqual(['services', 'deployments.apps']);
});
