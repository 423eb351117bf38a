apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "teardown.name" . }}-config
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "teardown.protectedLabels" . | nindent 4 }}
data:
  teardown.yaml: |
    {{- include "teardown.config" . | nindent 4 }}
