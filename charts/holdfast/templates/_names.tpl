{{/* These take (dict "root" $ "component" "operator"). */}}
{{- define "holdfast.name" -}}
{{- $release := .root.Release.Name | replace "." "-" -}}
{{- ternary $release (printf "holdfast-%s" $release) (hasPrefix "holdfast" $release) | trunc 50 | trimSuffix "-" }}-{{ .component }}
{{- end }}

{{- define "holdfast.selector" -}}
app.kubernetes.io/name: holdfast-{{ .component }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- end }}

{{- define "holdfast.labels" -}}
{{ include "holdfast.selector" . }}
app.kubernetes.io/part-of: holdfast
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "holdfast.metadata" -}}
name: {{ include "holdfast.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "holdfast.labels" . | nindent 2 }}
{{- end }}
