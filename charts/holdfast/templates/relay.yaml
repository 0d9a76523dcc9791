{{- if .Values.relay.enabled }}
{{- $relay := dict "root" . "component" "relay" "replicas" .Values.relay.replicas }}
{{- $service := .Values.relay.service }}
{{- $annotations := deepCopy $service.annotations }}
{{- with .Values.relay.address }}{{ $_ := set $annotations "holdfast.dev/relay-address" . }}{{ end }}
{{ include "holdfast.workload" $relay }}
          ports:
            - { name: ratls, containerPort: 8443 }
            - { name: metrics, containerPort: 8080 }
          resources: {{ toJson .Values.relay.resources }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "holdfast.metadata" $relay | nindent 2 }}
  {{- with $annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "holdfast.selector" $relay | nindent 4 }}
  ports:
    - { name: ratls, port: {{ $service.port }}, targetPort: ratls }
{{- end }}
