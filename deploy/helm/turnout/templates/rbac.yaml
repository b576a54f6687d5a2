{{- $id := list . "discovery" }}
{{- if and .Values.config.service_discovery (include "turnout.service" $id | fromYaml).enabled }}
{{- $account := printf "%s-discovery" (include "turnout.name" .) }}
{{- $watched := .Values.config.service_discovery_namespace }}
{{- $kind := empty $watched | ternary "ClusterRole" "Role" }}
{{- /* The role lives outside our namespace, where another installation may have the same name. */}}
{{- $role := printf "%s.%s" $account .Release.Namespace }}
# All that Turnout may do in the cluster: discovery lists and watches pods. No other service gets a token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "turnout.metadata" $id | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- with $watched }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}
  {{- with $watched }}
  namespace: {{ quote . }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
