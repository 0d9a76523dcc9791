{{- define "holdfast.operatorRules" }}
- apiGroups: [holdfast.dev]
  resources: [harnesses, holders]
  verbs: [list, watch]
# It writes only the mirrors of private agents.
- apiGroups: [holdfast.dev]
  resources: [agents]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [holdfast.dev]
  resources: [harnesses/status, holders/status, agents/status]
  verbs: [patch]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch]
- apiGroups: ['']
  resources: [pods]
  verbs: [list, watch, delete]
# No delete: the operator cannot destroy a volume.
- apiGroups: ['']
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, patch]
- apiGroups: ['']
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "holdfast.ownRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "holdfast.name" . }}]
  verbs: [get, update]
- apiGroups: ['']
  resources: [secrets]
  resourceNames: [holdfast-operator-key]
  verbs: [get]
# RBAC cannot limit create to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: ['']
  resources: [secrets]
  verbs: [create]
{{- end }}

{{- define "holdfast.relayRules" }}
- apiGroups: [holdfast.dev]
  resources: [holders]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [pods]
  verbs: [list, watch]
{{- end }}

{{- $operator := dict "root" . "component" "operator" }}
{{- $watched := .Values.watchNamespaces }}
{{ include "holdfast.grant" (dict "root" . "component" "operator" "namespaces" $watched "rules" (include "holdfast.operatorRules" .)) }}
{{ include "holdfast.grant" (dict "root" . "component" "operator" "suffix" ":own" "namespaces" (list .Release.Namespace) "rules" (include "holdfast.ownRules" $operator)) }}
{{- if .Values.relay.enabled }}
{{ include "holdfast.grant" (dict "root" . "component" "relay" "namespaces" $watched "rules" (include "holdfast.relayRules" .)) }}
{{- end }}
