{{- $id := list . "ingress" }}
{{- if (include "turnout.service" $id | fromYaml).enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "turnout.metadata" $id | nindent 2 }}
  annotations:
    {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "turnout.selector" $id | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
{{- end }}
