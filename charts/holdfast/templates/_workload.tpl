{{/* What the operator and the relay share: an account, a budget, and a Deployment up to its container's own fields. */}}
{{- define "holdfast.workload" -}}
{{- $values := .root.Values -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "holdfast.selector" . | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "holdfast.metadata" . | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels:
      {{- include "holdfast.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "holdfast.labels" . | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "holdfast.name" . }}
      enableServiceLinks: false
      {{- range $field, $value := pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "holdfast.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: {{ .component }}
          {{- with $values.image }}
          image: {{ printf (ternary "%s@%s" "%s:%s" (ne .digest "")) .repository (.digest | default .tag | default $.root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
          # On a busy node a start can outlast the liveness probe, and a restart would only begin it again.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          args:
            - {{ .component }}
            - --log-level={{ $values.logLevel }}
            - --watch-namespaces={{ join "," $values.watchNamespaces }}
{{- end }}

{{/* Grants .rules to a component's account in each of .namespaces, or in the whole cluster if there are none. */}}
{{- define "holdfast.grant" -}}
{{- $scope := ternary "Cluster" "" (empty .namespaces) -}}
{{- range .namespaces | default (list "") }}
{{- /* Releases of one name in different namespaces must not collide. */}}
{{- $name := printf "%s:%s%s" $.root.Release.Namespace (include "holdfast.name" $) ($.suffix | default "") }}
{{- $metadata := dict "name" $name "labels" (include "holdfast.labels" $ | fromYaml) }}
{{- if . }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $scope }}Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- $.rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $scope }}RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $scope }}Role
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "holdfast.name" $ }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}
