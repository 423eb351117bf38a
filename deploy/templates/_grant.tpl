{{/* Sets .into to the group, resource and scope of .kind. */}}
{{- define "teardown.resolveKind" -}}
{{- $words := splitList "." (lower .kind) -}}
{{- $resource := first $words -}}
{{- $group := regexReplaceAll `^v\d\w*(\.|$)` (join "." (rest $words)) "" -}}
{{- $into := .into -}}
{{- range $name, $kinds := .builtIn -}}
  {{- $cluster := has $resource ($kinds.cluster | default list) -}}
  {{- if and (has $group (list "" $name)) (or $cluster (has $resource ($kinds.namespaced | default list))) -}}
    {{- $_ := merge $into (dict "group" $name "resource" $resource "cluster" $cluster) -}}
  {{- end -}}
{{- end -}}
{{- if eq $resource "*" -}}
  {{- $_ := merge $into (dict "group" ($group | default "*") "resource" "*") -}}
{{- else if not $into.resource -}}
  {{- if not (and (contains "." $group) (regexMatch `[^s]s$` $resource)) -}}
    {{- fail (printf "config: no rights can be derived for the kind %q. Write its plural, with the group of a custom kind (configmaps, widgets.example.com), or set rbac.fromConfig to false" .kind) -}}
  {{- end -}}
  {{- $_ := merge $into (dict "group" $group "resource" $resource) -}}
{{- end -}}
{{- end }}

{{/*
Grants .verbs on .kinds, perhaps only in .namespaces, on a .subresource or for some .names.
rbac.clusterWide lifts the namespaces, unless .neverWiden is set.
They collect in .to.grants, by namespace ("*" for all) and then by resource.
*/}}
{{- define "teardown.grant" -}}
{{- range $kind := .kinds -}}
  {{- $type := dict -}}
  {{- include "teardown.resolveKind" (dict "kind" $kind "into" $type "builtIn" $.to.builtIn) -}}
  {{- $resource := list $type.resource $.subresource | compact | join "/" -}}
  {{- $everywhere := or $type.cluster (and $.to.rbac.clusterWide (not $.neverWiden)) (empty $.namespaces) -}}
  {{- range $place := ternary (list "*") $.namespaces $everywhere -}}
    {{- $rules := get $.to.grants $place | default dict -}}
    {{- $key := toJson (list $type.group $resource $.names) -}}
    {{- $verbs := concat (dig $key "verbs" list $rules) $.verbs | uniq | sortAlpha -}}
    {{- $rule := dict "apiGroups" (list ($type.group | default "")) "resources" (list $resource) "verbs" $verbs -}}
    {{- with $.names }}{{ $_ := set $rule "resourceNames" . }}{{ end -}}
    {{- $_ := set $.to.grants $place (set $rules $key $rule) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Those of a scope's namespaces that can be watched one by one, as JSON. None where a glob calls for all. */}}
{{- define "teardown.plainNamespaces" -}}
{{- $names := .namespaces | default list -}}
{{- ternary $names list (regexMatch `^[a-z0-9,-]*$` (join "," $names)) | toJson -}}
{{- end }}

{{/* Not empty if a list of kinds has Namespace in it. */}}
{{- define "teardown.hasNamespaceKind" -}}
{{- range . }}{{ if regexMatch `^namespaces(\.v1)?\.?$` (lower .) }}true{{ end }}{{ end -}}
{{- end }}
