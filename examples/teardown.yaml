# yaml-language-server: $schema=../config.schema.json
apiVersion: durable-teardown.dev/v1
kind: Config

guards:
  protectedNamespaces: [prod-*]

rules:
  # The operator still runs, so it gets half a minute to do the cleanup itself.
  - preset: vitistack-security-policy
    headStart: 30s
  - preset: k3k-policy
  - name: tenants
    kinds: [tenants.example.com]
    finalizer: example.com/tenant-cleanup
    addFinalizer: true
    cleanup:
      type: dependants
      kinds: [namespaces, clusterrolebindings]
      label: example.com/tenant

adopt:
  - kinds: [namespaces, persistentvolumeclaims]
    after: 15m

expire:
  - kinds: [namespaces]
    selector: env=preview
    spellings: [kube-janitor]
