# An engine that listens only on loopback, with an adapter that announces it over NATS.
#
# Kubernetes (1.29 or later) stops a restartable init container only after the others have ended. With the engine
# as that container, the adapter finishes its requests first, and no preStop sleep has to guess how long they take.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwen3-32b
spec:
  selector:
    matchLabels: { engine: qwen3-32b }
  template:
    metadata:
      labels: { engine: qwen3-32b }
      annotations: { prometheus.io/scrape: 'true', prometheus.io/port: '29000' }
    spec:
      automountServiceAccountToken: false
      # A Service named vllm would set VLLM_PORT, which vLLM takes for a setting.
      enableServiceLinks: false
      # The adapter's shutdown_grace_period_secs, and time for the engine to stop.
      terminationGracePeriodSeconds: 220
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: engine
          restartPolicy: Always
          # An image of vLLM that runs as this user.
          image: your-team/vllm
          command: [vllm, serve, Qwen/Qwen3-32B, --served-model-name, qwen3-32b, --enable-prompt-tokens-details]
          args: [--host, 127.0.0.1, --port, '8000']
          # Holds the adapter back, and so the rollout, until the model is loaded.
          startupProbe:
            exec:
              command: [python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          resources:
            limits: { nvidia.com/gpu: 1 }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      containers:
        - name: adapter
          image: your-team/turnout:0.1.0
          args:
            - engine-adapter
            - --sidecar
            - --worker-urls
            - http://127.0.0.1:8000
            - --host
            - 0.0.0.0
            - --prometheus-port
            - '29000'
          env:
            - name: TURNOUT_NATS
              valueFrom:
                secretKeyRef: { name: turnout, key: nats-sidecar }
          ports:
            - { name: metrics, containerPort: 29000 }
          readinessProbe:
            httpGet: { path: /readiness, port: metrics }
          livenessProbe:
            httpGet: { path: /liveness, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 100m, memory: 192Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
