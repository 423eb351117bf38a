# For "teardown delete --plan". It also deletes Events, and the pods that these objects control.
apiVersion: durable-teardown.dev/v1
kind: Plan
cluster: a24f9822-7ef1-4abf-9456-ce900216d595
target: namespace/sample, customresourcedefinition/notes.sample.test
flags: {}
impact:
  - {fate: destroyed, what: PersistentVolume pv-sample, detail: '1Gi, vol-sample, of sample/data', uid: 175fb8ab-5d4a-4bdc-b495-7bffb772d181}
objects:
  - {resource: customresourcedefinitions.apiextensions.k8s.io, name: notes.sample.test, wave: extensions, via: target, uid: 2cca08ac-f300-4edf-9cd8-aaa3c9edadb8}
  - {resource: deployments.apps, namespace: sample, name: db, wave: workloads, via: content, uid: 8bf9499d-5a88-46a6-9953-8bc800347a95}
  - {resource: namespaces, name: sample, wave: namespace, via: target, uid: 7e674485-6fa9-4de8-8fd4-40004c11c98f}
  - {resource: notes.sample.test, namespace: sample, name: first, wave: resources, via: content, uid: 41030550-f525-4d0c-a7c4-c68012c2e6cc}
  - {resource: persistentvolumeclaims, namespace: sample, name: data, wave: claims, via: content, uid: acd10958-409d-44d8-ad19-3c44f09f6792}
  - {resource: persistentvolumes, name: pv-sample, wave: volumes, via: reclaimed, uid: 175fb8ab-5d4a-4bdc-b495-7bffb772d181}
  - {resource: secrets, namespace: sample, name: key, wave: configuration, via: content, uid: fb2480b1-5962-4b4a-a1d1-96b6b8dd0011}
  - {resource: serviceaccounts, namespace: sample, name: default, wave: configuration, via: content, uid: 0ecd7550-3ace-45b4-b309-2d10d229f0f1}
digest: fb785218c7e21cf4d35b6e7bbeacc9f308c49c68bad72a53a2354d215f022321
