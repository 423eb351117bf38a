{{- $values := .Values }}
{{- $image := required "image.repository is required: build the Dockerfile, and push it to your registry" $values.image.repository }}
{{- $version := ternary (printf ":%s" ($values.image.tag | default .Chart.AppVersion)) (printf "@%s" $values.image.digest) (empty $values.image.digest) }}
{{- $tls := $values.temporal.tls }}
{{- range $role := ternary (list "worker" "watcher") (list "worker") $values.watcher.enabled }}
{{- $own := get $values $role }}
{{- $isWorker := eq $role "worker" }}
{{- $selector := set (include "teardown.selector" $ | fromYaml) "app.kubernetes.io/component" $role }}
{{- $annotations := dict "checksum/config" (include "teardown.config" $ | sha256sum) }}
{{- if $values.metrics.podAnnotations }}
{{- $_ := merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString $values.health.port) "prometheus.io/path" "/metrics") }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "teardown.name" $ }}-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "teardown.protectedLabels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $selector $own.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge $annotations $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "teardown.serviceAccount" $ | quote }}
      # A Service named temporal would otherwise set TEMPORAL_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "teardown.graceSeconds" $ }}
      securityContext: {{- toYaml $values.podSecurityContext | nindent 8 }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "initContainers" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $own $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: {{ $role }}
          image: {{ print $image $version | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - {{ ternary "worker" "watch" $isWorker }}
            - {{ print "--health-host=" $values.health.host | quote }}
            - --health-port={{ $values.health.port }}
            {{- if $own.dryRun }}
            - --dry-run
            {{- end }}
          env:
            - name: TEARDOWN_CONFIG
              value: /etc/teardown/teardown.yaml
            - name: TEARDOWN_LOG_LEVEL
              value: {{ $values.logLevel }}
            # No teardown deletes this namespace.
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            {{- include "teardown.temporalEnv" $values.temporal | nindent 12 }}
            {{- if and $isWorker $values.webhook.urlSecret.name }}
            - name: TEARDOWN_WEBHOOK_URL
              valueFrom:
                secretKeyRef: {{ toJson $values.webhook.urlSecret }}
            {{- end }}
            {{- with $own.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if and $isWorker $values.aws.credentialsSecret.name }}
          envFrom:
            - secretRef: {{ toJson $values.aws.credentialsSecret }}
          {{- end }}
          ports:
            - { name: http, containerPort: {{ $values.health.port }} }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          # A large plan can keep the process busy for seconds, and a restart would only repeat that work.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext: {{- toYaml $values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: config, mountPath: /etc/teardown, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if $tls.caSecret.name }}
            - { name: temporal-ca, mountPath: /etc/temporal/ca, readOnly: true }
            {{- end }}
            {{- if $tls.clientSecret.name }}
            - { name: temporal-client, mountPath: /etc/temporal/client, readOnly: true }
            {{- end }}
            {{- with $own.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "teardown.name" $ }}-config }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
        {{- if $tls.caSecret.name }}
        - name: temporal-ca
          secret:
            secretName: {{ $tls.caSecret.name | quote }}
            items:
              - { key: {{ $tls.caSecret.key | quote }}, path: ca.crt }
        {{- end }}
        {{- if $tls.clientSecret.name }}
        - name: temporal-client
          secret: { secretName: {{ $tls.clientSecret.name | quote }} }
        {{- end }}
        {{- with $own.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
