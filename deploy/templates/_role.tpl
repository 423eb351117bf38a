{{/* A role with its binding: in .namespace, or without one in the whole cluster. */}}
{{- define "teardown.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- /* A protected Role would keep its namespace from ever being torn down. */ -}}
{{- $labels := include (ternary "teardown.protectedLabels" "teardown.labels" (empty .namespace)) .root | fromYaml -}}
{{- $metadata := dict "name" (printf "%s:%s" (include "teardown.roleName" .root) .name) "labels" $labels -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
{{- with .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name | quote }}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
