{{- define "teardown.config" -}}
apiVersion: durable-teardown.dev/v1
kind: Config
{{- with omit .Values.config "apiVersion" "kind" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The drain, and then time to report to Temporal and close. */}}
{{- define "teardown.graceSeconds" -}}
{{- $drain := dig "worker" "drainTimeout" "20s" .Values.config -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 "w" 604800 -}}
{{- $parts := regexFindAll `\d+(\.\d+)?(ms|s|m|h|d|w)` $drain -1 -}}
{{- if ne (join "" $parts) $drain -}}
  {{- fail (printf "config.worker.drainTimeout: %q is not a duration, such as 90s or 1h30m" $drain) -}}
{{- end -}}
{{- $seconds := 20.0 -}}
{{- range $parts -}}
  {{- $seconds = addf $seconds (mulf (regexFind `[\d.]+` .) (get $units (regexFind `[a-z]+` .))) -}}
{{- end -}}
{{- ceil $seconds | int64 -}}
{{- end }}

{{- define "teardown.temporalEnv" -}}
- name: TEMPORAL_ADDRESS
  value: {{ required "temporal.address is required: the HOST:PORT of Temporal" .address | quote }}
- name: TEMPORAL_NAMESPACE
  value: {{ .namespace | quote }}
{{- if or .tls.enabled .tls.serverName .tls.caSecret.name .tls.clientSecret.name .apiKeySecret.name }}
- name: TEMPORAL_TLS
  value: "true"
{{- end }}
{{- if .apiKeySecret.name }}
- name: TEMPORAL_API_KEY
  valueFrom:
    secretKeyRef: {{ toJson .apiKeySecret }}
{{- end }}
{{- with .tls.serverName }}
- name: TEMPORAL_TLS_SERVER_NAME
  value: {{ quote . }}
{{- end }}
{{- if .tls.caSecret.name }}
- name: TEMPORAL_TLS_SERVER_CA_CERT_PATH
  value: /etc/temporal/ca/ca.crt
{{- end }}
{{- if .tls.clientSecret.name }}
- name: TEMPORAL_TLS_CLIENT_CERT_PATH
  value: /etc/temporal/client/tls.crt
- name: TEMPORAL_TLS_CLIENT_KEY_PATH
  value: /etc/temporal/client/tls.key
{{- end }}
{{- end }}
