# Scales one model's engines, with KEDA, on the uncached prompt tokens that wait for a first token.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: qwen3-32b
spec:
  scaleTargetRef:
    name: qwen3-32b
  # A model with no engine has no queue, so it could not come back from zero.
  minReplicaCount: 1
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A new engine takes minutes to load, and one that leaves takes its cache with it.
        scaleUp:
          policies: [{ type: Pods, value: 2, periodSeconds: 300 }]
        scaleDown:
          stabilizationWindowSeconds: 900
          policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # Each ingress reports its own share.
        query: sum(avg_over_time(turnout_queued_prefill_tokens{model="qwen3-32b"}[2m]))
        # For each engine: its prefill tokens a second, times the seconds of waiting that you accept.
        threshold: '20000'
        ignoreNullValues: 'false'
