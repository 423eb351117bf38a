{{/* What a config needs. .to.known is rights/config.yaml, applied as model/rules/rights.ts applies it. A test compares the two. */}}

{{- define "teardown.needsOfScope" -}}
{{- $namespaces := include "teardown.plainNamespaces" .scope | fromJsonArray -}}
{{- include "teardown.grant" (dict "to" .to "kinds" .scope.kinds "verbs" .to.known.verbs.watch "namespaces" $namespaces) -}}
{{- range .scope.kinds -}}
  {{- $places := ternary (list "default") $namespaces (and $namespaces (include "teardown.hasNamespaceKind" (list .)) | empty | not) -}}
  {{- include "teardown.grant" (dict "to" $.to "kinds" (list "events") "verbs" (list "create") "namespaces" $places) -}}
{{- end -}}
{{- end }}

{{- define "teardown.needsOfDeletion" -}}
{{- if and (include "teardown.hasNamespaceKind" .kinds) (not .to.rbac.deleteAnything) -}}
  {{- fail (printf "config.%s deletes namespaces, and so whatever they hold. Set rbac.deleteAnything to true to allow that" .by) -}}
{{- end -}}
{{- include "teardown.grant" (dict "to" .to "kinds" .kinds "verbs" .to.known.verbs.delete "namespaces" .namespaces) -}}
{{- if not .allowUnverified -}}
  {{- include "teardown.grant" (dict "to" .to "kinds" (list "*") "verbs" (list "list") "namespaces" .namespaces) -}}
  {{- include "teardown.grant" (dict "to" .to "kinds" (list "persistentvolumes") "verbs" (list "get")) -}}
  {{- if .namespaces -}}
    {{- include "teardown.grant" (dict "to" .to "kinds" .to.known.beyondNamespaces "verbs" (list "list")) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* What .field, such as ".payers.configMap", holds in .settings, as a JSON list. A list stands for itself. */}}
{{- define "teardown.valuesAt" -}}
{{- $value := .field -}}
{{- if kindIs "string" .field -}}
  {{- $value = .settings -}}
  {{- range splitList "." .field | rest }}{{ $value = get ($value | default dict) . }}{{ end -}}
{{- end -}}
{{- ternary $value (list $value | compact) (kindIs "slice" $value) | toJson -}}
{{- end }}

{{/* .what is "cleanup" or "provider". The keys of a need are described in model/rules/needs.ts. */}}
{{- define "teardown.needsOfSettings" -}}
{{- $type := get (get .to.known .what) .settings.type | required (printf "config.%s: no rights are known for the %s %q" .by .what .settings.type) -}}
{{- $settings := mergeOverwrite (deepCopy ($type.defaults | default dict)) .settings (pick . "rule") -}}
{{- range $need := $type.rights -}}
  {{- $at := dict -}}
  {{- range list "if" "kinds" "allowUnverified" "name" "namespaces" "alsoIn" -}}
    {{- $_ := include "teardown.valuesAt" (dict "field" (get $need . | default list) "settings" $settings) | fromJsonArray | set $at . -}}
  {{- end -}}
  {{- $grant := merge (dict "to" $.to "by" $.by) (pick $at "kinds" "allowUnverified") (pick $need "verbs" "subresource") -}}
  {{- with $at.name }}{{ $_ := set $grant "names" . }}{{ end -}}
  {{- with include "teardown.plainNamespaces" $at | fromJsonArray }}{{ $_ := set $grant "namespaces" (concat $at.alsoIn .) }}{{ end -}}
  {{- if $need.cloudSecrets }}{{ $_ := merge $grant (dict "neverWiden" true) $.to.rbac.cloudSecrets }}{{ end -}}
  {{- if or (not $need.if) $at.if -}}
    {{- include (ternary "teardown.needsOfDeletion" "teardown.grant" (kindIs "string" $need.verbs)) $grant -}}
  {{- end -}}
{{- end -}}
{{- with $settings.provider -}}
  {{- include "teardown.needsOfSettings" (dict "to" $.to "by" $.by "what" "provider" "settings" .) -}}
{{- end -}}
{{- end }}

{{- define "teardown.needsOfConfig" -}}
{{- $to := .to -}}
{{- include "teardown.grant" (dict "to" $to "kinds" (list "customresourcedefinitions") "verbs" (list "get" "list")) -}}
{{- range $index, $rule := .config.rules -}}
  {{- if $rule.preset -}}
    {{- $preset := get $to.known.presets $rule.preset | required (printf "config.rules[%d]: there is no preset %q" $index $rule.preset) -}}
    {{- $rule = mergeOverwrite (deepCopy $preset) (omit $rule "with") (dict "cleanup" ($rule.with | default dict)) -}}
  {{- end -}}
  {{- include "teardown.needsOfScope" (dict "to" $to "scope" $rule) -}}
  {{- include "teardown.needsOfSettings" (dict "to" $to "by" (printf "rules[%d]" $index) "what" "cleanup" "settings" $rule.cleanup "rule" $rule) -}}
{{- end -}}
{{- range $index, $prune := .config.prune -}}
  {{- include "teardown.needsOfSettings" (dict "to" $to "by" (printf "prune[%d]" $index) "what" "provider" "settings" $prune.provider) -}}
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
