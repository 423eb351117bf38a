{{- $rbac := .Values.rbac }}
{{- if $rbac.create }}
{{- $account := dict "kind" "ServiceAccount" "name" (include "teardown.serviceAccount" .) "namespace" .Release.Namespace }}
{{- $role := dict "root" . "subjects" (list $account) }}

{{- /* The UID of kube-system names the cluster. */}}
{{- $identity := dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" (list "kube-system") "verbs" (list "get") }}
{{- include "teardown.role" (merge (dict "name" "base" "rules" (prepend $rbac.extraRules $identity)) $role) }}

{{- if $rbac.fromConfig }}
{{- $to := dict "grants" dict "rbac" $rbac "builtIn" (.Files.Get "rights/kinds.yaml" | fromYaml) "known" (.Files.Get "rights/config.yaml" | fromYaml) }}
{{- include "teardown.needsOfConfig" (dict "to" $to "config" .Values.config) }}
{{- range $place, $byResource := $to.grants }}
{{- $rules := list }}
{{- range $byResource }}{{ $rules = append $rules . }}{{ end }}
{{- include "teardown.role" (merge (dict "name" "config" "namespace" (trimAll "*" $place) "rules" $rules) $role) }}
{{- end }}
{{- end }}

{{- if or $rbac.diagnose (and $rbac.fromConfig .Values.config.adopt) }}
{{- include "teardown.role" (merge (dict "name" "diagnose") (.Files.Get "rights/diagnosis.yaml" | fromYaml) $role) }}
{{- end }}

{{- $anything := dict "apiGroups" (list "*") "resources" (list "*") "verbs" (list "get" "list" "watch" "patch" "delete") }}
{{- $events := dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create") }}
{{- $reviews := dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create") }}
{{- if $rbac.deleteAnything }}
{{- include "teardown.role" (merge (dict "name" "delete-anything" "rules" (list $anything $events $reviews)) $role) }}
{{- end }}
{{- range $rbac.deleteAnythingIn }}
{{- include "teardown.role" (merge (dict "name" "delete-anything" "namespace" . "rules" (list $anything $events)) $role) }}
{{- end }}
{{- end }}
