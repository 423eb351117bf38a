#!/bin/sh
# Creates TEMPORAL_NAMESPACE, and waits until it serves. Temporal opens its port some time before it answers.
set -eu

for _ in $(seq 60); do
  if temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1; then
    temporal workflow count >/dev/null && exit 0
  else
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention "$RETENTION" && continue
  fi
  sleep 2
done
echo "The namespace $TEMPORAL_NAMESPACE at $TEMPORAL_ADDRESS is still not ready." >&2
exit 1
