{{- $id := list . "replay-worker" }}
{{- $scaling := .Values.replayAutoscaling }}
{{- if and $scaling.enabled (include "turnout.service" $id | fromYaml).enabled }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "turnout.metadata" $id | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "turnout.name" . }}-replay-worker
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "replayAutoscaling.prometheusUrl is needed" $scaling.prometheusUrl | quote }}
        # Every worker reports the whole queue, running jobs included.
        query: {{ printf "max(turnout_replay_queue_jobs{%s})" ($scaling.selector | default (printf "namespace=%q" .Release.Namespace)) | quote }}
        threshold: {{ .Values.config.replay_slots | default 1 | quote }}
        # A missing series is a fault, and not an empty queue.
        ignoreNullValues: 'false'
{{- end }}
