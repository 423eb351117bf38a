# Generated from model/rules/ by "npm run docs".
verbs:
  watch:
    - get
    - list
    - watch
    - patch
  delete:
    - get
    - list
    - watch
    - delete
beyondNamespaces:
  - persistentvolumes
  - apiservices.apiregistration.k8s.io
  - clusterroles.rbac.authorization.k8s.io
  - clusterrolebindings.rbac.authorization.k8s.io
  - roles.rbac.authorization.k8s.io
  - rolebindings.rbac.authorization.k8s.io
  - '*.admissionregistration.k8s.io'
cleanup:
  policy-attachment:
    rights:
      - kinds: .policyKind
        verbs:
          - get
          - list
          - watch
          - patch
          - delete
        namespaces: .rule.namespaces
  namespace-binding:
    rights:
      - kinds:
          - namespaces
        verbs:
          - get
          - list
          - patch
      - kinds: .clearStatus.kind
        verbs:
          - get
          - list
      - if: .condition
        kinds: .rule.kinds
        subresource: status
        verbs:
          - patch
      - kinds: .clearStatus.kind
        subresource: status
        verbs:
          - patch
  dependants:
    rights:
      - kinds: .kinds
        verbs: deletion
        allowUnverified: .allowUnverified
  prune:
    rights: []
  workflow:
    rights: []
  aws-account:
    rights:
      - kinds:
          - configmaps
        verbs:
          - get
        name: .payers.configMap
        namespaces: .rule.namespaces
        alsoIn: .payers.namespace
      - kinds: .rule.kinds
        subresource: status
        verbs:
          - patch
        namespaces: .rule.namespaces
      - if: .zombies.enabled
        kinds: .rule.kinds
        verbs: deletion
        namespaces: .rule.namespaces
        allowUnverified: .zombies.allowUnverified
    defaults:
      type: aws-account
      fields:
        accountId: spec.awsAccountID
        byoc: spec.byoc
        manualSts: spec.manualSTSMode
        pool: spec.accountPool
        state: status.state
      partition: aws
      role: OrganizationAccountAccessRole
      byocRole: ManagedOpenShift-Support-{id}
      idLabel: iamUserId
      tags:
        name: clusterAccountName
        namespace: clusterNamespace
      payers:
        configMap: aws-account-operator-configmap
        key: payer-account-ids
        namespace: aws-account-operator
      releaseOn:
        - CLOSED
        - PENDING_CLOSURE
        - SUSPENDED
      recheckEvery: 3600000
      condition: AccountClientError
      releaseByocOnDenial: false
      zombies:
        enabled: false
        minAge: 1500000
        every: 600000
        maxPerSweep: 20
        poolKind: AccountPool
        failedStates:
          - Failed
          - AccountCreationFailed
          - AccountClientError
          - AuthorizationError
          - AuthenticationError
          - UnhandledError
          - InternalError
        pauseAnnotation: aws.managed.openshift.com/pause-reconciliation
        allowUnverified: false
provider:
  kubernetes:
    rights:
      - kinds: .kinds
        verbs: deletion
        namespaces: .namespace
        allowUnverified: .allowUnverified
  neutron-flavors:
    rights:
      - kinds: .kind
        verbs:
          - list
      - kinds:
          - secrets
        verbs:
          - get
        cloudSecrets: true
  understack-router-flavors:
    rights:
      - kinds: .kind
        verbs:
          - list
      - kinds:
          - secrets
        verbs:
          - get
        cloudSecrets: true
    defaults:
      type: neutron-flavors
      kind: neutronrouterflavors.neutron.understack.rackspace.net
      fields:
        name: spec.name
        secretName: spec.cloudCredentialsRef.secretName
        cloudName: spec.cloudCredentialsRef.cloudName
        profileId: spec.profile_id
        driver: spec.driver
        metaInfo: spec.meta_info
      serviceType: L3_ROUTER_NAT
      flavorMarker: '[understack-router-flavor-operator]'
      profileMarker:
        key: _understack_router_flavor_operator
        value: managed
presets:
  aws-account-operator:
    kinds:
      - accounts.aws.managed.openshift.io
    cleanup:
      type: aws-account
      fields:
        accountId: spec.awsAccountID
        byoc: spec.byoc
        manualSts: spec.manualSTSMode
        pool: spec.accountPool
        state: status.state
      partition: aws
      role: OrganizationAccountAccessRole
      byocRole: ManagedOpenShift-Support-{id}
      idLabel: iamUserId
      tags:
        name: clusterAccountName
        namespace: clusterNamespace
      payers:
        configMap: aws-account-operator-configmap
        key: payer-account-ids
        namespace: aws-account-operator
      releaseOn:
        - CLOSED
        - PENDING_CLOSURE
        - SUSPENDED
      recheckEvery: 3600000
      condition: AccountClientError
      releaseByocOnDenial: false
      zombies:
        enabled: false
        minAge: 1500000
        every: 600000
        maxPerSweep: 20
        poolKind: AccountPool
        failedStates:
          - Failed
          - AccountCreationFailed
          - AccountClientError
          - AuthorizationError
          - AuthenticationError
          - UnhandledError
          - InternalError
        pauseAnnotation: aws.managed.openshift.com/pause-reconciliation
        allowUnverified: false
  vitistack-security-policy:
    kinds:
      - httproutes.gateway.networking.k8s.io
      - grpcroutes.gateway.networking.k8s.io
      - gateways.gateway.networking.k8s.io
    cleanup:
      type: policy-attachment
      policyKind: securitypolicies.gateway.envoyproxy.io
      ownNames:
        - '{kind}-{name}'
        - '{name}'
      optInAnnotations:
        - securitypolicies.vitistack.io/default-action
        - securitypolicies.vitistack.io/lists
        - securitypolicies.vitistack.io/addresses
      operatorAnnotations:
        - securitypolicies.vitistack.io/last-updated
        - securitypolicies.vitistack.io/managed-by
        - securitypolicies.vitistack.io/gateway
  k3k-policy:
    kinds:
      - virtualclusterpolicies.k3k.io
    cleanup:
      type: namespace-binding
      label: policy.k3k.io/policy-name
      condition:
        type: Ready
        reason: Terminating
      clearStatus:
        kind: clusters.k3k.io
        field: policy
      derivedLabels:
        from: spec.podSecurityAdmissionLevel
        labels:
          - pod-security.kubernetes.io/enforce
          - pod-security.kubernetes.io/enforce-version
          - pod-security.kubernetes.io/warn
          - pod-security.kubernetes.io/warn-version
  understack-router-flavors:
    kinds:
      - neutronrouterflavors.neutron.understack.rackspace.net
    cleanup:
      type: prune
      provider:
        type: neutron-flavors
        kind: neutronrouterflavors.neutron.understack.rackspace.net
        fields:
          name: spec.name
          secretName: spec.cloudCredentialsRef.secretName
          cloudName: spec.cloudCredentialsRef.cloudName
          profileId: spec.profile_id
          driver: spec.driver
          metaInfo: spec.meta_info
        serviceType: L3_ROUTER_NAT
        flavorMarker: '[understack-router-flavor-operator]'
        profileMarker:
          key: _understack_router_flavor_operator
          value: managed
      threshold:
        percent: 50
        count: 5
