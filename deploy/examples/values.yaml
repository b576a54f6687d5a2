# An installation that finds its engines among the pods of one namespace, and has a tenant and a provider.
image:
  repository: your-team/turnout
config:
  service_discovery: true
  service_discovery_namespace: engines
  service_discovery_port: 8000
  selector: [app=vllm]
  workers:
    - { url: 'https://api.anthropic.com', api_key_env: ANTHROPIC_API_KEY }
  tenants:
    - { id: acme, api_key_env: ACME_KEY }
  limits:
    - { per: tenant, tokens_per_minute: 2000000 }
  replay_slots: 2
services:
  ingress:
    replicas: 3
    secretEnv: { ACME_KEY: acme-key }
  engine-adapter:
    secretEnv: { ANTHROPIC_API_KEY: anthropic-key }
  replay-worker:
    resources:
      requests: { cpu: '2' }
replayAutoscaling:
  enabled: true
  prometheusUrl: http://prometheus.monitoring:9090
