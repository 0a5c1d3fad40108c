#!/bin/sh
# Reinforcement learning with verl. Needs the `verl` extra, vLLM and a GPU.
# Usage: examples/verl_grpo.sh TRAIN_DIR TEST_DIR MODEL [more of verl's options]
set -eu
train=$1 test=$2 model=$3
shift 3
paracosm export "$train" --format verl --out verl-train --tokenizer "$model" --overwrite
paracosm export "$test" --format verl --out verl-test --tokenizer "$model" --overwrite
# verl's limits are sized from the longest prompt and solution, which each export has counted.
longest() {
    sed -n "s/^ \"longest_$1_tokens\": \([0-9]*\).*/\1/p" verl-train/tools.yaml verl-test/tools.yaml | sort -n | tail -n 1
}
prompt=$(($(longest prompt) + 256)) response=$(($(longest solution) + 2048))
response=$((response > 4096 ? response : 4096))
turns=actor_rollout_ref.rollout.multi_turn
RAY_USAGE_STATS_ENABLED=0 HF_HUB_DISABLE_TELEMETRY=1 HF_UPDATE_DOWNLOAD_COUNTS=0 VLLM_NO_USAGE_STATS=1 \
python -m verl.trainer.main_ppo \
    data.train_files=verl-train/tasks.parquet data.val_files=verl-test/tasks.parquet \
    data.max_prompt_length=$prompt data.max_response_length=$response data.train_batch_size=32 \
    $turns.enable=true $turns.tool_config_path=verl-train/tools.yaml \
    reward.custom_reward_function.path=pkg://paracosm.adapters.verl \
    actor_rollout_ref.model.path="$model" actor_rollout_ref.rollout.name=vllm actor_rollout_ref.rollout.n=8 \
    actor_rollout_ref.actor.ppo_mini_batch_size=32 actor_rollout_ref.actor.use_dynamic_bsz=true \
    actor_rollout_ref.actor.ppo_max_token_len_per_gpu=$((prompt + response > 16384 ? prompt + response : 16384)) \
    actor_rollout_ref.rollout.tensor_model_parallel_size=1 trainer.n_gpus_per_node=1 \
    algorithm.adv_estimator=grpo trainer.logger=console "$@"
