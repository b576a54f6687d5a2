{{/* Short enough to take a service's name after it. */}}
{{- define "turnout.name" -}}
{{- contains "turnout" .Release.Name | ternary .Release.Name (printf "%s-turnout" .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end -}}

{{/* These take (list $ COMPONENT). */}}
{{- define "turnout.selector" -}}
app.kubernetes.io/name: turnout
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "turnout.metadata" -}}
name: {{ include "turnout.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "turnout.selector" . | nindent 2 }}
{{- end -}}

{{/* A service's values over the defaults, as YAML. */}}
{{- define "turnout.service" -}}
{{- $values := (first .).Values -}}
{{- mergeOverwrite (deepCopy (dict "image" $values.image)) (deepCopy $values.defaults) (deepCopy (get $values.services (last .))) | toYaml -}}
{{- end -}}
