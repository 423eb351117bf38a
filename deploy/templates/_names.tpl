{{/* Short enough for a suffix such as -metrics. */}}
{{- define "teardown.name" -}}
{{- .Release.Name | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{/* For what lives outside the release's namespace, where another release could have the same name. */}}
{{- define "teardown.roleName" -}}
{{- printf "durable-teardown:%s:%s" .Release.Namespace .Release.Name -}}
{{- end }}

{{- define "teardown.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "teardown.name" .) -}}
{{- else -}}
{{- required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end }}

{{- define "teardown.selector" -}}
app.kubernetes.io/name: durable-teardown
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "teardown.labels" -}}
{{ include "teardown.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* No teardown deletes what the worker itself runs on. */}}
{{- define "teardown.protectedLabels" -}}
{{ include "teardown.labels" . }}
durable-teardown.dev/protect: "true"
{{- end }}
