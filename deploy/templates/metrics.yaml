{{- $metrics := .Values.metrics }}
{{- $labels := include "teardown.labels" . | fromYaml }}
{{- if $metrics.service.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "teardown.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
  {{- with $metrics.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Each pod is scraped by itself, and one that is not ready has the most to tell.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "teardown.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.health.port }}, targetPort: http }
{{- end }}
{{- if $metrics.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "teardown.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge dict $labels $metrics.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "teardown.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - { port: http, path: /metrics, interval: {{ $metrics.podMonitor.interval | quote }} }
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "teardown.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge dict $labels $metrics.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "prometheus/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
