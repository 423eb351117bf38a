# A backup for "teardown restore". It holds the values of Secrets: keep it private.
---
apiVersion: "v1"
kind: "Namespace"
metadata:
  managedFields: [{"manager": "lab", "operation": "Update", "apiVersion": "v1", "time": "2026-12-30T06:52:01Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {".": {}, "f:kubernetes.io/metadata.name": {}}}}}]
  name: "sample"
  uid: "7e674485-6fa9-4de8-8fd4-40004c11c98f"
  resourceVersion: "218"
  creationTimestamp: "2026-12-30T06:52:01Z"
  labels:
    kubernetes.io/metadata.name: "sample"
spec:
  finalizers:
    - "kubernetes"
status:
  phase: "Active"
---
apiVersion: "v1"
kind: "Secret"
metadata:
  managedFields: [{"manager": "lab", "operation": "Update", "apiVersion": "v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {".": {}, "f:token": {}}, "f:metadata": {"f:ownerReferences": {".": {}, "k:{\"uid\":\"41030550-f525-4d0c-a7c4-c68012c2e6cc\"}": {}}}, "f:type": {}}}]
  name: "key"
  namespace: "sample"
  uid: "fb2480b1-5962-4b4a-a1d1-96b6b8dd0011"
  resourceVersion: "222"
  creationTimestamp: "2026-12-30T06:52:03Z"
  ownerReferences:
    - apiVersion: "sample.test/v1"
      kind: "Note"
      name: "first"
      uid: "41030550-f525-4d0c-a7c4-c68012c2e6cc"
      controller: true
data:
  token: "bm90LWEtc2VjcmV0"
type: "Opaque"
---
apiVersion: "v1"
kind: "ServiceAccount"
metadata:
  name: "default"
  namespace: "sample"
  uid: "0ecd7550-3ace-45b4-b309-2d10d229f0f1"
  resourceVersion: "220"
  creationTimestamp: "2026-12-30T06:52:01Z"
---
apiVersion: "v1"
kind: "ConfigMap"
metadata:
  managedFields: [{"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1", "time": "2026-12-30T06:52:01Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {".": {}, "f:ca.crt": {}}, "f:metadata": {"f:annotations": {".": {}, "f:kubernetes.io/description": {}}}}}]
  name: "kube-root-ca.crt"
  namespace: "sample"
  uid: "4d09366b-7959-422c-aac9-b0b591534100"
  resourceVersion: "219"
  creationTimestamp: "2026-12-30T06:52:01Z"
  annotations:
    kubernetes.io/description: "Contains a CA bundle that can be used to verify the kube-apiserver when using internal endpoints such as the internal service IP or kubernetes.default.svc. No other usage is guaranteed across distributions of Kubernetes clusters."
data:
  ca.crt: "-----BEGIN CERTIFICATE-----\nMIIDcDCCAligAwIBAgIIbPrYylN+ONAwDQYJKoZIhvcNAQELBQAwIjEgMB4GA1UE\nAwwXMTI3LjAuMC4xLWNhQDE3OTg2MTM1MTUwHhcNMjYxMjMwMDU1MTU1WhcNMjcx\nMjMwMDU1MTU1WjAfMR0wGwYDVQQDDBQxMjcuMC4wLjFAMTc5ODYxMzUxNTCCASIw\nDQYJKoZIhvcNAQEBBQADggEPADCCAQoCggEBALQvCsgph7ZVidcdOUUKlU4Nfx78\ngxllRkmPcU5E9r/OP25z7WIeFW3hbt2aE8llFFr74kH9jUV/TYrI1vfRlESjao8c\n4uAcJIahANUVC3cqGBL7xoXqBKq36LtVnUn1c24R0jWkbHaCtJ+mQUlsZds43pm8\ny2BCfldRbHkAagametTmRLqpxcS5QSshLleQqGSKPfNJjF2AJ9MPkGETyt3C3aCN\nS1qu2xIVb+0Y/oeZzh17p1yCVIeYrI93DPJaXZv90ywavcYwWoup2XkAr08W+yIz\n99s3f4+aqSICeIHikmBS618aGGHQEePm5z3HhTbRi13Xe2aRqAEInCN+YjkCAwEA\nAaOBrDCBqTAOBgNVHQ8BAf8EBAMCBaAwEwYDVR0lBAwwCgYIKwYBBQUHAwEwDAYD\nVR0TAQH/BAIwADAfBgNVHSMEGDAWgBTH/dXum+a1ZXEiS3ABSXbNyxGfKTBTBgNV\nHREETDBKghZrdWJlcm5ldGVzLmRlZmF1bHQuc3ZjghJrdWJlcm5ldGVzLmRlZmF1\nbHSCCmt1YmVybmV0ZXOHBH8AAAGHBApgAAGHBH8AAAEwDQYJKoZIhvcNAQELBQAD\nggEBAAvW75MXT5w/ndmm/kcNw4fhZrEQm9E0O6DB5l7ubH1l4lb8k7vzvoes/P3N\nVQhm31slc4SsWdQcEC4TGlm2r0l9is6VC2PKnxfJxJuMSjMm2jqNAFeDz6BaQU8r\nM+E+ChkvOXleZpKXl9sIC+N01on7AcTLMORVsfU8Ynfcww93iIIs8BzWlKGYHLkb\ndqAIqFibANpTRilQBitmKwYqr2tBaqh89AFUSTxL/Qs67VqTEGhpAgNau7tE5vrA\n0Isysd5uB8eWAdFkB/dXbkE/pmQKJkCURcBzJdMkTe6DOhaFZ11VhOtFZh0xiVOC\nx+j1vSjEdDo0NEbXuJzmbf5Vf9g=\n-----END CERTIFICATE-----\n-----BEGIN CERTIFICATE-----\nMIIDBzCCAe+gAwIBAgIHEh8BFdc69DANBgkqhkiG9w0BAQsFADAiMSAwHgYDVQQD\nDBcxMjcuMC4wLjEtY2FAMTc5ODYxMzUxNTAeFw0yNjEyMzAwNTUxNTVaFw0yNzEy\nMzAwNTUxNTVaMCIxIDAeBgNVBAMMFzEyNy4wLjAuMS1jYUAxNzk4NjEzNTE1MIIB\nIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA392MKJvkVO6Ios5YkKEBWv5z\nDXroKcZWwyQETJWAUY5ABCEm7CYAALBWkJ70MzOTU8OMZxaGLdtDMjfR5bzUYiKV\nEyx0T+ua1n6McBUg4/5c7lU44xbiEuNXiKxSADcQTVR3gUU8sEX+sJppRoQiZRYn\nuzCIb9rDfjUAoAHJlcmD1oo83YGVClZbRu5pK7d0aRf2c7AJonWSpeWJCNJM6zNN\n+XCmNkw2nvMm1CXOXeFhhI/imNI81oWV10ZJ6K5TSEYIpOYRFPigVjEtFapoA4Nx\nF+HGq74T0gw+3eUEQE3PMXo0rk8sIgIGt2CjDwhhRvztO3hinC7ai0FUtsYV+wID\nAQABo0IwQDAOBgNVHQ8BAf8EBAMCAqQwDwYDVR0TAQH/BAUwAwEB/zAdBgNVHQ4E\nFgQUx/3V7pvmtWVxIktwAUl2zcsRnykwDQYJKoZIhvcNAQELBQADggEBAGmGRddO\nUL032axcbQcdVr/Cqiu11oI+aHxyDb94KBbOibJ+BCX7uRCSHsvT4OP6Beov3D3C\nuvpPDfhwfUxpYY1ZrpigU60tSh1Gvlmw8bSo7Y88AIu2Mz2c/1Qhz/MdkDvnkaU9\nivOaBhkZbLakm2ps/2l3H09s7dY+VbYx35Pq8nUYFNtyq43Jff9tNbSu1aB28e1r\ntXPOGz0REX2xtOkzLrBJ7pmYmA5xY6cIeIaeM4dAz0bR2iuppMqw9YH9MHLFkzPa\n9pBH4jW/VrTzVXLgmxAOMwRT5ufIp7Mw9ZON1ta7YwTqjmcgLq7G4nyh95pPZWtM\nPtyyuaFxe3Qs0Jk=\n-----END CERTIFICATE-----\n"
---
apiVersion: "v1"
kind: "PersistentVolumeClaim"
metadata:
  managedFields: [{"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:annotations": {".": {}, "f:pv.kubernetes.io/bind-completed": {}}}}}, {"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:status": {"f:accessModes": {}, "f:capacity": {".": {}, "f:storage": {}}, "f:phase": {}}}, "subresource": "status"}, {"manager": "lab", "operation": "Update", "apiVersion": "v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:accessModes": {}, "f:resources": {"f:requests": {".": {}, "f:storage": {}}}, "f:storageClassName": {}, "f:volumeMode": {}, "f:volumeName": {}}}}]
  name: "data"
  namespace: "sample"
  uid: "acd10958-409d-44d8-ad19-3c44f09f6792"
  resourceVersion: "232"
  creationTimestamp: "2026-12-30T06:52:03Z"
  annotations:
    pv.kubernetes.io/bind-completed: "yes"
  finalizers:
    - "kubernetes.io/pvc-protection"
spec:
  accessModes:
    - "ReadWriteOnce"
  resources:
    requests:
      storage: "1Gi"
  volumeName: "pv-sample"
  storageClassName: "sample"
  volumeMode: "Filesystem"
status:
  phase: "Bound"
  accessModes:
    - "ReadWriteOnce"
  capacity:
    storage: "1Gi"
---
apiVersion: "v1"
kind: "Pod"
metadata:
  managedFields: [{"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:generateName": {}, "f:labels": {".": {}, "f:app": {}, "f:pod-template-hash": {}}, "f:ownerReferences": {".": {}, "k:{\"uid\":\"e4a19c87-16e0-4139-bf42-a571fea495f7\"}": {}}}, "f:spec": {"f:containers": {"k:{\"name\":\"main\"}": {".": {}, "f:image": {}, "f:imagePullPolicy": {}, "f:name": {}, "f:resources": {}, "f:terminationMessagePath": {}, "f:terminationMessagePolicy": {}}}, "f:dnsPolicy": {}, "f:enableServiceLinks": {}, "f:restartPolicy": {}, "f:schedulerName": {}, "f:securityContext": {}, "f:terminationGracePeriodSeconds": {}, "f:volumes": {".": {}, "k:{\"name\":\"disk\"}": {".": {}, "f:name": {}, "f:persistentVolumeClaim": {".": {}, "f:claimName": {}}}}}}}]
  name: "db-6588dc84f7-pk49l"
  generateName: "db-6588dc84f7-"
  namespace: "sample"
  uid: "49c77248-d5bd-4f2e-952f-79ab09554544"
  resourceVersion: "233"
  generation: 1
  creationTimestamp: "2026-12-30T06:52:03Z"
  labels:
    app: "db"
    pod-template-hash: "6588dc84f7"
  ownerReferences:
    - apiVersion: "apps/v1"
      kind: "ReplicaSet"
      name: "db-6588dc84f7"
      uid: "e4a19c87-16e0-4139-bf42-a571fea495f7"
      controller: true
      blockOwnerDeletion: true
spec:
  volumes:
    - name: "disk"
      persistentVolumeClaim:
        claimName: "data"
  containers:
    - name: "main"
      image: "example.com/db:1"
      resources: {}
      terminationMessagePath: "/dev/termination-log"
      terminationMessagePolicy: "File"
      imagePullPolicy: "IfNotPresent"
  restartPolicy: "Always"
  terminationGracePeriodSeconds: 30
  dnsPolicy: "ClusterFirst"
  securityContext: {}
  schedulerName: "default-scheduler"
  tolerations:
    - key: "node.kubernetes.io/not-ready"
      operator: "Exists"
      effect: "NoExecute"
      tolerationSeconds: 300
    - key: "node.kubernetes.io/unreachable"
      operator: "Exists"
      effect: "NoExecute"
      tolerationSeconds: 300
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: "PreemptLowerPriority"
status:
  phase: "Pending"
  qosClass: "BestEffort"
---
apiVersion: "apps/v1"
kind: "ReplicaSet"
metadata:
  managedFields: [{"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "apps/v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:annotations": {".": {}, "f:deployment.kubernetes.io/desired-replicas": {}, "f:deployment.kubernetes.io/max-replicas": {}, "f:deployment.kubernetes.io/revision": {}}, "f:labels": {".": {}, "f:app": {}, "f:pod-template-hash": {}}, "f:ownerReferences": {".": {}, "k:{\"uid\":\"8bf9499d-5a88-46a6-9953-8bc800347a95\"}": {}}}, "f:spec": {"f:replicas": {}, "f:selector": {}, "f:template": {"f:metadata": {"f:labels": {".": {}, "f:app": {}, "f:pod-template-hash": {}}}, "f:spec": {"f:containers": {"k:{\"name\":\"main\"}": {".": {}, "f:image": {}, "f:imagePullPolicy": {}, "f:name": {}, "f:resources": {}, "f:terminationMessagePath": {}, "f:terminationMessagePolicy": {}}}, "f:dnsPolicy": {}, "f:restartPolicy": {}, "f:schedulerName": {}, "f:securityContext": {}, "f:terminationGracePeriodSeconds": {}, "f:volumes": {".": {}, "k:{\"name\":\"disk\"}": {".": {}, "f:name": {}, "f:persistentVolumeClaim": {".": {}, "f:claimName": {}}}}}}}}}, {"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "apps/v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:status": {"f:fullyLabeledReplicas": {}, "f:observedGeneration": {}, "f:replicas": {}}}, "subresource": "status"}]
  name: "db-6588dc84f7"
  namespace: "sample"
  uid: "e4a19c87-16e0-4139-bf42-a571fea495f7"
  resourceVersion: "237"
  generation: 1
  creationTimestamp: "2026-12-30T06:52:03Z"
  labels:
    app: "db"
    pod-template-hash: "6588dc84f7"
  annotations:
    deployment.kubernetes.io/desired-replicas: "1"
    deployment.kubernetes.io/max-replicas: "2"
    deployment.kubernetes.io/revision: "1"
  ownerReferences:
    - apiVersion: "apps/v1"
      kind: "Deployment"
      name: "db"
      uid: "8bf9499d-5a88-46a6-9953-8bc800347a95"
      controller: true
      blockOwnerDeletion: true
spec:
  replicas: 1
  selector:
    matchLabels:
      app: "db"
      pod-template-hash: "6588dc84f7"
  template:
    metadata:
      labels:
        app: "db"
        pod-template-hash: "6588dc84f7"
    spec:
      volumes:
        - name: "disk"
          persistentVolumeClaim:
            claimName: "data"
      containers:
        - name: "main"
          image: "example.com/db:1"
          resources: {}
          terminationMessagePath: "/dev/termination-log"
          terminationMessagePolicy: "File"
          imagePullPolicy: "IfNotPresent"
      restartPolicy: "Always"
      terminationGracePeriodSeconds: 30
      dnsPolicy: "ClusterFirst"
      securityContext: {}
      schedulerName: "default-scheduler"
status:
  replicas: 1
  fullyLabeledReplicas: 1
  observedGeneration: 1
---
apiVersion: "apps/v1"
kind: "Deployment"
metadata:
  managedFields: [{"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "apps/v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:annotations": {".": {}, "f:deployment.kubernetes.io/revision": {}}}, "f:status": {"f:conditions": {".": {}, "k:{\"type\":\"Available\"}": {".": {}, "f:lastTransitionTime": {}, "f:lastUpdateTime": {}, "f:message": {}, "f:reason": {}, "f:status": {}, "f:type": {}}, "k:{\"type\":\"Progressing\"}": {".": {}, "f:lastTransitionTime": {}, "f:lastUpdateTime": {}, "f:message": {}, "f:reason": {}, "f:status": {}, "f:type": {}}}, "f:observedGeneration": {}, "f:replicas": {}, "f:unavailableReplicas": {}, "f:updatedReplicas": {}}}, "subresource": "status"}, {"manager": "lab", "operation": "Update", "apiVersion": "apps/v1", "time": "2026-12-30T06:52:03Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:progressDeadlineSeconds": {}, "f:replicas": {}, "f:revisionHistoryLimit": {}, "f:selector": {}, "f:strategy": {"f:rollingUpdate": {".": {}, "f:maxSurge": {}, "f:maxUnavailable": {}}, "f:type": {}}, "f:template": {"f:metadata": {"f:labels": {".": {}, "f:app": {}}}, "f:spec": {"f:containers": {"k:{\"name\":\"main\"}": {".": {}, "f:image": {}, "f:imagePullPolicy": {}, "f:name": {}, "f:resources": {}, "f:terminationMessagePath": {}, "f:terminationMessagePolicy": {}}}, "f:dnsPolicy": {}, "f:restartPolicy": {}, "f:schedulerName": {}, "f:securityContext": {}, "f:terminationGracePeriodSeconds": {}, "f:volumes": {".": {}, "k:{\"name\":\"disk\"}": {".": {}, "f:name": {}, "f:persistentVolumeClaim": {".": {}, "f:claimName": {}}}}}}}}}]
  name: "db"
  namespace: "sample"
  uid: "8bf9499d-5a88-46a6-9953-8bc800347a95"
  resourceVersion: "239"
  generation: 1
  creationTimestamp: "2026-12-30T06:52:03Z"
  annotations:
    deployment.kubernetes.io/revision: "1"
spec:
  replicas: 1
  selector:
    matchLabels:
      app: "db"
  template:
    metadata:
      labels:
        app: "db"
    spec:
      volumes:
        - name: "disk"
          persistentVolumeClaim:
            claimName: "data"
      containers:
        - name: "main"
          image: "example.com/db:1"
          resources: {}
          terminationMessagePath: "/dev/termination-log"
          terminationMessagePolicy: "File"
          imagePullPolicy: "IfNotPresent"
      restartPolicy: "Always"
      terminationGracePeriodSeconds: 30
      dnsPolicy: "ClusterFirst"
      securityContext: {}
      schedulerName: "default-scheduler"
  strategy:
    type: "RollingUpdate"
    rollingUpdate:
      maxUnavailable: "25%"
      maxSurge: "25%"
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
status:
  observedGeneration: 1
  replicas: 1
  updatedReplicas: 1
  unavailableReplicas: 1
  conditions:
    - type: "Available"
      status: "False"
      lastUpdateTime: "2026-12-30T06:52:03Z"
      lastTransitionTime: "2026-12-30T06:52:03Z"
      reason: "MinimumReplicasUnavailable"
      message: "Deployment does not have minimum availability."
    - type: "Progressing"
      status: "True"
      lastUpdateTime: "2026-12-30T06:52:03Z"
      lastTransitionTime: "2026-12-30T06:52:03Z"
      reason: "ReplicaSetUpdated"
      message: "ReplicaSet \"db-6588dc84f7\" is progressing."
---
apiVersion: "apiextensions.k8s.io/v1"
kind: "CustomResourceDefinition"
metadata:
  managedFields: [{"manager": "lab", "operation": "Update", "apiVersion": "apiextensions.k8s.io/v1", "time": "2026-12-30T06:52:00Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:annotations": {".": {}, "f:api-approved.kubernetes.io": {}}}, "f:spec": {"f:conversion": {".": {}, "f:strategy": {}}, "f:group": {}, "f:names": {"f:kind": {}, "f:listKind": {}, "f:plural": {}, "f:singular": {}}, "f:scope": {}, "f:versions": {}}}}, {"manager": "kube-apiserver", "operation": "Update", "apiVersion": "apiextensions.k8s.io/v1", "time": "2026-12-30T06:52:01Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:status": {"f:acceptedNames": {"f:kind": {}, "f:listKind": {}, "f:plural": {}, "f:singular": {}}, "f:conditions": {"k:{\"type\":\"Established\"}": {".": {}, "f:lastTransitionTime": {}, "f:message": {}, "f:reason": {}, "f:status": {}, "f:type": {}}, "k:{\"type\":\"NamesAccepted\"}": {".": {}, "f:lastTransitionTime": {}, "f:message": {}, "f:reason": {}, "f:status": {}, "f:type": {}}}}}, "subresource": "status"}]
  name: "notes.sample.test"
  uid: "2cca08ac-f300-4edf-9cd8-aaa3c9edadb8"
  resourceVersion: "217"
  generation: 1
  creationTimestamp: "2026-12-30T06:52:00Z"
  annotations:
    api-approved.kubernetes.io: "unapproved"
spec:
  group: "sample.test"
  names:
    plural: "notes"
    singular: "note"
    kind: "Note"
    listKind: "NoteList"
  scope: "Namespaced"
  versions:
    - name: "v1"
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: "object"
          x-kubernetes-preserve-unknown-fields: true
  conversion:
    strategy: "None"
status:
  conditions:
    - type: "NamesAccepted"
      status: "True"
      lastTransitionTime: "2026-12-30T06:52:00Z"
      reason: "NoConflicts"
      message: "no conflicts found"
    - type: "Established"
      status: "True"
      lastTransitionTime: "2026-12-30T06:52:01Z"
      reason: "InitialNamesAccepted"
      message: "the initial names have been accepted"
  acceptedNames:
    plural: "notes"
    singular: "note"
    kind: "Note"
    listKind: "NoteList"
  storedVersions:
    - "v1"
---
apiVersion: "sample.test/v1"
kind: "Note"
metadata:
  managedFields: [{"apiVersion": "sample.test/v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {".": {}, "f:text": {}}}, "manager": "lab", "operation": "Update", "time": "2026-12-30T06:52:03Z"}]
  creationTimestamp: "2026-12-30T06:52:03Z"
  generation: 1
  name: "first"
  namespace: "sample"
  resourceVersion: "221"
  uid: "41030550-f525-4d0c-a7c4-c68012c2e6cc"
spec:
  text: "on\nyes"
---
apiVersion: "v1"
kind: "List"
items: []
backup:
  version: "durable-teardown.dev/v1"
  cluster: "a24f9822-7ef1-4abf-9456-ce900216d595"
  teardown: "delete:set:customresourcedefinition.namespace.sample:b966e6e5c602ccdc:a24f9822-7ef1-4abf-9456-ce900216d595"
  target: "namespace/sample, customresourcedefinition/notes.sample.test"
  keepsData: true
  unread: []
  writtenAt: "2026-12-30T06:52:04.988Z"
