{{- $monitoring := .Values.monitoring }}
{{- $operator := dict "root" . "component" "operator" }}
{{- $metadata := mergeOverwrite (include "holdfast.metadata" $operator | fromYaml) (dict "labels" $monitoring.labels) }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: holdfast
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  podMetricsEndpoints:
    # The namespace and pod of a series are the harness's, not the operator's.
    - { port: metrics, honorLabels: true }
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "docs/operations.md" $monitoring.runbookUrl | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- mergeOverwrite (deepCopy $metadata) (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  holdfast.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
