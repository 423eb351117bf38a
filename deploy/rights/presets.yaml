# The part of each preset in model/rules/presets.ts that decides its rights.
vitistack-security-policy:
  kinds:
    - httproutes.gateway.networking.k8s.io
    - grpcroutes.gateway.networking.k8s.io
    - gateways.gateway.networking.k8s.io
  cleanup: { type: policy-attachment, policyKind: securitypolicies.gateway.envoyproxy.io }
k3k-policy:
  kinds: [virtualclusterpolicies.k3k.io]
  cleanup:
    type: namespace-binding
    condition: { type: Ready }
    clearStatus: { kind: clusters.k3k.io }
aws-account-operator:
  kinds: [accounts.aws.managed.openshift.io]
  cleanup: { type: aws-account }
understack-router-flavors:
  kinds: [neutronrouterflavors.neutron.understack.rackspace.net]
  cleanup:
    type: prune
    provider: { type: understack-router-flavors }
