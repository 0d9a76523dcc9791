{{- $harness := .Files.Get "signed/harness.yaml" | fromYaml }}
{{ toJson $harness }}
{{- range $holder, $key := .Values.holders }}
---
apiVersion: holdfast.dev/v1alpha1
kind: Holder
metadata:
  name: {{ quote $holder }}
spec:
  harness: {{ quote $harness.metadata.name }}
  publicKey: {{ quote $key }}
{{- range $path, $_ := $.Files.Glob "signed/agent-*.yaml" }}
{{- $agent := $.Files.Get $path | fromYaml }}
{{- /* The signature covers spec.name, and neither of the two fields that differ between holders. */}}
{{- $_ := required (printf "%s needs spec.name" $path) $agent.spec.name }}
{{- $_ := set $agent.metadata "name" (printf "%s-%s" $agent.metadata.name $holder) }}
{{- $_ := set $agent.spec "holder" $holder }}
---
{{ toJson $agent }}
{{- end }}
{{- end }}
