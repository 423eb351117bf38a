#!/usr/bin/env bash
# For a CI job: ci.sh CLUSTER DESTROY-COMMAND...
# Runs the command only if the cluster was emptied cleanly. Keep receipt.json as an artifact: it names what was retained.
set -euo pipefail
cluster="$1"
shift

teardown delete --whole-cluster "$cluster" --yes --timeout 1h -o json >receipt.json
# A teardown that a person has forced exits with 0 too.
node -e 'process.exit(require("./receipt.json").outcome === "clean" ? 0 : 1)'
"$@"
