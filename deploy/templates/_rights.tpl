{{/* What a config needs. This mirrors model/rules/rights.ts, and a test holds the two to the same result. */}}

{{- define "teardown.needsOfScope" -}}
{{- $namespaces := include "teardown.plainNamespaces" .scope | fromJsonArray -}}
{{- include "teardown.grant" (dict "to" .to "kinds" .scope.kinds "verbs" (list "get" "list" "watch" "patch") "namespaces" $namespaces) -}}
{{- range .scope.kinds -}}
  {{- $places := ternary (list "default") $namespaces (and $namespaces (include "teardown.hasNamespaceKind" (list .)) | empty | not) -}}
  {{- include "teardown.grant" (dict "to" $.to "kinds" (list "events") "verbs" (list "create") "namespaces" $places) -}}
{{- end -}}
{{- end }}

{{- define "teardown.needsOfDeletion" -}}
{{- if and (include "teardown.hasNamespaceKind" .kinds) (not .to.rbac.deleteAnything) -}}
  {{- fail (printf "config.%s deletes namespaces, and so whatever they hold. Set rbac.deleteAnything to true to allow that" .by) -}}
{{- end -}}
{{- include "teardown.grant" (dict "to" .to "kinds" .kinds "verbs" (list "get" "list" "watch" "delete") "namespaces" .namespaces) -}}
{{- if not .allowUnverified -}}
  {{- include "teardown.grant" (dict "to" .to "kinds" (list "*") "verbs" (list "list") "namespaces" .namespaces) -}}
  {{- if .namespaces -}}
    {{- $beyond := list "persistentvolumes" "apiservices" "clusterroles" "clusterrolebindings" "*.admissionregistration.k8s.io" -}}
    {{- include "teardown.grant" (dict "to" .to "kinds" $beyond "verbs" (list "list")) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "teardown.needsOfProvider" -}}
{{- $provider := .provider -}}
{{- if eq $provider.type "kubernetes" -}}
  {{- $namespaces := without (list $provider.namespace) "*" -}}
  {{- include "teardown.needsOfDeletion" (dict "to" .to "by" .by "kinds" $provider.kinds "namespaces" $namespaces "allowUnverified" $provider.allowUnverified) -}}
{{- else if has $provider.type (list "neutron-flavors" "understack-router-flavors") -}}
  {{- $kind := $provider.kind | default (first (get .to.presets "understack-router-flavors").kinds) -}}
  {{- include "teardown.grant" (dict "to" .to "kinds" (list $kind) "verbs" (list "list")) -}}
  {{- include "teardown.grant" (merge (dict "to" .to "kinds" (list "secrets") "verbs" (list "get") "neverWiden" true) .to.rbac.cloudSecrets) -}}
{{- else -}}
  {{- fail (printf "config.%s: no rights are known for the provider %q" .by $provider.type) -}}
{{- end -}}
{{- end }}

{{- define "teardown.needsOfCleanup" -}}
{{- $to := .to -}}
{{- $rule := .rule -}}
{{- $cleanup := $rule.cleanup -}}
{{- $namespaces := include "teardown.plainNamespaces" $rule | fromJsonArray -}}
{{- if eq $cleanup.type "policy-attachment" -}}
  {{- include "teardown.grant" (dict "to" $to "kinds" (list $cleanup.policyKind) "verbs" (list "get" "list" "watch" "patch" "delete") "namespaces" $namespaces) -}}
{{- else if eq $cleanup.type "namespace-binding" -}}
  {{- $cleared := list (dig "clearStatus" "kind" "" $cleanup) | compact -}}
  {{- $statuses := concat $cleared (ternary list $rule.kinds (empty $cleanup.condition)) -}}
  {{- include "teardown.grant" (dict "to" $to "kinds" (list "namespaces") "verbs" (list "get" "list" "patch")) -}}
  {{- include "teardown.grant" (dict "to" $to "kinds" $cleared "verbs" (list "get" "list")) -}}
  {{- include "teardown.grant" (dict "to" $to "kinds" $statuses "subresource" "status" "verbs" (list "patch")) -}}
{{- else if eq $cleanup.type "dependants" -}}
  {{- include "teardown.needsOfDeletion" (dict "to" $to "by" .by "kinds" $cleanup.kinds "allowUnverified" $cleanup.allowUnverified) -}}
{{- else if eq $cleanup.type "aws-account" -}}
  {{- $payers := dig "payers" "configMap" "aws-account-operator-configmap" $cleanup -}}
  {{- $homes := and $namespaces (append $namespaces (dig "payers" "namespace" "aws-account-operator" $cleanup)) -}}
  {{- include "teardown.grant" (dict "to" $to "kinds" (list "configmaps") "names" (list $payers) "verbs" (list "get") "namespaces" $homes) -}}
  {{- include "teardown.grant" (dict "to" $to "kinds" $rule.kinds "subresource" "status" "verbs" (list "patch") "namespaces" $namespaces) -}}
  {{- if dig "zombies" "enabled" false $cleanup -}}
    {{- include "teardown.needsOfDeletion" (dict "to" $to "by" .by "kinds" $rule.kinds "namespaces" $namespaces "allowUnverified" $cleanup.zombies.allowUnverified) -}}
  {{- end -}}
{{- else if eq $cleanup.type "prune" -}}
  {{- include "teardown.needsOfProvider" (dict "to" $to "by" .by "provider" $cleanup.provider) -}}
{{- else if ne $cleanup.type "workflow" -}}
  {{- fail (printf "config.%s: no rights are known for the cleanup %q" .by $cleanup.type) -}}
{{- end -}}
{{- end }}

{{- define "teardown.needsOfConfig" -}}
{{- $to := .to -}}
{{- include "teardown.grant" (dict "to" $to "kinds" (list "customresourcedefinitions") "verbs" (list "get" "list")) -}}
{{- range $index, $rule := .config.rules -}}
  {{- if $rule.preset -}}
    {{- $preset := get $to.presets $rule.preset | required (printf "config.rules[%d]: there is no preset %q" $index $rule.preset) -}}
    {{- $rule = mergeOverwrite (deepCopy $preset) (omit $rule "with") (dict "cleanup" ($rule.with | default dict)) -}}
  {{- end -}}
  {{- include "teardown.needsOfScope" (dict "to" $to "scope" $rule) -}}
  {{- include "teardown.needsOfCleanup" (dict "to" $to "by" (printf "rules[%d]" $index) "rule" $rule) -}}
{{- end -}}
{{- range $index, $prune := .config.prune -}}
  {{- include "teardown.needsOfProvider" (dict "to" $to "by" (printf "prune[%d]" $index) "provider" $prune.provider) -}}
{{- end -}}
{{- range .config.adopt -}}
  {{- include "teardown.needsOfScope" (dict "to" $to "scope" .) -}}
  {{- if include "teardown.hasNamespaceKind" .kinds -}}
    {{- include "teardown.grant" (dict "to" $to "kinds" (list "*") "verbs" (list "list")) -}}
  {{- end -}}
{{- end -}}
{{- range $index, $entry := .config.expire -}}
  {{- $namespaces := include "teardown.plainNamespaces" $entry | fromJsonArray -}}
  {{- include "teardown.needsOfScope" (dict "to" $to "scope" $entry) -}}
  {{- include "teardown.needsOfDeletion" (dict "to" $to "by" (printf "expire[%d]" $index) "kinds" $entry.kinds "namespaces" $namespaces "allowUnverified" $entry.allowUnverified) -}}
{{- end -}}
{{- end }}
