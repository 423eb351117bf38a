# The built-in kinds by API group. Helm has no discovery that tells plurals, groups or scopes.
'':
  namespaced:
    - configmaps
    - endpoints
    - events
    - limitranges
    - persistentvolumeclaims
    - pods
    - podtemplates
    - replicationcontrollers
    - resourcequotas
    - secrets
    - serviceaccounts
    - services
  cluster: [namespaces, nodes, persistentvolumes]
admissionregistration.k8s.io:
  cluster:
    - mutatingwebhookconfigurations
    - validatingadmissionpolicies
    - validatingadmissionpolicybindings
    - validatingwebhookconfigurations
apiextensions.k8s.io:
  cluster: [customresourcedefinitions]
apiregistration.k8s.io:
  cluster: [apiservices]
apps:
  namespaced: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
autoscaling:
  namespaced: [horizontalpodautoscalers]
batch:
  namespaced: [cronjobs, jobs]
certificates.k8s.io:
  cluster: [certificatesigningrequests]
coordination.k8s.io:
  namespaced: [leases]
discovery.k8s.io:
  namespaced: [endpointslices]
flowcontrol.apiserver.k8s.io:
  cluster: [flowschemas, prioritylevelconfigurations]
networking.k8s.io:
  namespaced: [ingresses, networkpolicies]
  cluster: [ingressclasses, ipaddresses, servicecidrs]
node.k8s.io:
  cluster: [runtimeclasses]
policy:
  namespaced: [poddisruptionbudgets]
rbac.authorization.k8s.io:
  namespaced: [rolebindings, roles]
  cluster: [clusterrolebindings, clusterroles]
resource.k8s.io:
  namespaced: [resourceclaims, resourceclaimtemplates]
  cluster: [deviceclasses, resourceslices]
scheduling.k8s.io:
  cluster: [priorityclasses]
storage.k8s.io:
  namespaced: [csistoragecapacities]
  cluster: [csidrivers, csinodes, storageclasses, volumeattachments, volumeattributesclasses]
