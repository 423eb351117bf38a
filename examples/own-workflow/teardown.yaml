# yaml-language-server: $schema=../../config.schema.json
apiVersion: durable-teardown.dev/v1
kind: Config
rules:
  - name: scratch-space
    kinds: [configmaps]
    selector: example.com/scratch-space
    finalizer: example.com/scratch-space
    addFinalizer: true
    cleanup:
      type: workflow
      workflowType: removeScratchSpace
      taskQueue: scratch-space
      parameters:
        prefix: scratch-
