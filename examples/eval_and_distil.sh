#!/bin/sh
# Measures a model, and keeps its successes for supervised training. Needs the `eval` extra.
# Usage: examples/eval_and_distil.sh DIR URL MODEL [OPTIONS OF EVAL], such as --api-key-env VARIABLE
set -eu
dataset=$1 url=$2 model=$3
shift 3
paracosm eval "$dataset" --base-url "$url" --model "$model" --trials 4 --out episodes.jsonl "$@"
paracosm export "$dataset" --format sft --rollouts episodes.jsonl --out successes.jsonl --overwrite
