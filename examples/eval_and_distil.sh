#!/bin/sh
# Measures a model, and keeps its successes for supervised training. Needs the `eval` extra.
# Usage: examples/eval_and_distil.sh DIR URL MODEL, with any key in OPENAI_API_KEY
set -eu
paracosm eval "$1" --base-url "$2" --model "$3" --trials 4 --out episodes.jsonl
paracosm export "$1" --format sft --rollouts episodes.jsonl --out successes.jsonl --overwrite
