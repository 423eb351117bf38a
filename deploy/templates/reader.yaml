{{- $reader := .Values.rbac.reader }}
{{- if and .Values.rbac.create $reader.create }}
{{- $read := list "get" "list" }}
{{- $rules := list }}
{{- /* The core group is spelt out: "*" would take in Secrets, and with "get" also pods/exec and nodes/proxy. */}}
{{- $builtIn := .Files.Get "rights/kinds.yaml" | fromYaml }}
{{- $core := get $builtIn "" }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (without (concat $core.namespaced $core.cluster) "secrets") "verbs" $read) }}
{{- $groups := concat (keys (omit $builtIn "")) $reader.apiGroups | uniq | sortAlpha }}
{{- $rules = append $rules (dict "apiGroups" $groups "resources" (list "*") "verbs" $read) }}
{{- $rules = append $rules (dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create")) }}
{{- if $reader.listEverything }}
{{- $rules = append $rules (dict "apiGroups" (list "*") "resources" (list "*") "verbs" (list "list")) }}
{{- end }}
{{- include "teardown.role" (dict "root" . "name" "reader" "rules" $rules "subjects" $reader.subjects) }}
{{- end }}
