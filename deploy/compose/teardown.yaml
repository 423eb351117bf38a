apiVersion: durable-teardown.dev/v1
kind: Config

# Diagnoses namespaces that stay Terminating, and deletes nothing by itself.
adopt:
  - kinds: [namespaces]
