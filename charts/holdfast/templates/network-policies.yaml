{{- if .Values.networkPolicy.enabled }}
{{- $operator := dict "root" . "component" "operator" }}
{{- $relay := dict "root" . "component" "relay" }}
{{- $metrics := dict "ports" (list (dict "port" 8080)) }}
{{- with .Values.networkPolicy.metricsFrom }}{{ $_ := set $metrics "from" . }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "holdfast.metadata" $operator | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "holdfast.selector" $operator | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - {{ toJson $metrics }}
{{- if .Values.relay.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "holdfast.metadata" $relay | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "holdfast.selector" $relay | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 8443 }]
    - {{ toJson $metrics }}
  egress:
    - ports: [{ port: 8443 }]
      to:
        - namespaceSelector: {}
          podSelector:
            matchExpressions: [{ key: holdfast.dev/harness, operator: Exists }]
    # No selector can name the API server, so it is allowed by its ports.
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
{{- end }}
{{- range concat (.Values.watchNamespaces | default (list .Release.Namespace)) .Values.networkPolicy.harnessNamespaces | uniq }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "holdfast.name" (dict "root" $ "component" "harnesses") }}
  namespace: {{ quote . }}
  labels:
    {{- include "holdfast.labels" $operator | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{ key: holdfast.dev/harness, operator: Exists }]
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8443 }, { port: 8080 }]
      from:
        - podSelector:
            matchExpressions: [{ key: holdfast.dev/harness, operator: Exists }]
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: {{ quote $.Release.Namespace }} }
          podSelector:
            matchLabels: { app.kubernetes.io/part-of: holdfast, app.kubernetes.io/instance: {{ quote $.Release.Name }} }
    {{- with $.Values.networkPolicy.apiServerFrom }}
    - ports: [{ port: 8080 }]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
