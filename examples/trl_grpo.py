"""Reinforcement learning with TRL. Needs the `trl` extra, and a model whose chat template has tool calls.

Usage: python examples/trl_grpo.py DIR MODEL [any of GRPOConfig's options, such as --use_vllm]
"""

import sys

from transformers import HfArgumentParser
from trl import GRPOConfig

import paracosm
from paracosm.adapters.trl import grpo_trainer

folder, model, *options = sys.argv[1:]
defaults = ["--output_dir", "grpo", "--max_completion_length", "4096", "--report_to", "none"]
(config,) = HfArgumentParser(GRPOConfig).parse_args_into_dataclasses(defaults + options)
trainer = grpo_trainer(paracosm.open_dataset(folder), model=model, args=config, reward="completion")
trainer.train()
trainer.save_model()
