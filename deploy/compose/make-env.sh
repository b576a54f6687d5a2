#!/bin/sh
# Writes random passwords and keys to .env beside this script, or to the file named. An existing file is kept.
set -eu
file=${1:-"$(dirname "$0")/.env"}
if [ -e "$file" ]; then
  echo "$file exists, and is left as it is" >&2
  exit 0
fi
umask 077
for name in TURNOUT_API_KEY TURNOUT_ADMIN_KEY REDIS_PASSWORD NATS_OPERATOR_PASSWORD NATS_INGRESS_PASSWORD \
  NATS_DISCOVERY_PASSWORD NATS_ENGINE_ADAPTER_PASSWORD NATS_SIDECAR_PASSWORD NATS_WORKFLOW_STATE_PASSWORD \
  NATS_REPLAY_WORKER_PASSWORD NATS_CONSUMER_PASSWORD; do
  # NATS reads a value that begins with a digit as a number.
  echo "$name=t$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
done >"$file"
