#!/bin/sh
# Evaluate a model with verifiers. Needs the `verifiers` extra. The endpoint's key, if any, is in OPENAI_API_KEY.
# Usage: sh examples/verifiers_eval.sh DIR BASE_URL MODEL [more options of vf-eval]
set -eu
dataset=$1 url=$2 model=$3
shift 3

# Without --no-push and a base URL, vf-eval uploads the run and calls a cloud endpoint.
exec vf-eval paracosm-verifiers --env.taskset.path "$dataset" --model "$model" \
    --no-push --client.base-url "$url" --client.api-key-var OPENAI_API_KEY "$@"
