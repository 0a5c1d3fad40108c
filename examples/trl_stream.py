"""Reinforcement learning on fresh tasks that get harder as the model succeeds. Needs the `trl` extra.

Usage: python examples/trl_stream.py WORLD MODEL [any of GRPOConfig's options]
"""

import sys

from transformers import HfArgumentParser, TrainerCallback
from trl import GRPOConfig

import paracosm
from paracosm.adapters.trl import grpo_trainer

world, model, *options = sys.argv[1:]
defaults = ["--output_dir", "grpo", "--max_steps", "1000", "--max_completion_length", "4096", "--report_to", "none"]
(config,) = HfArgumentParser(GRPOConfig).parse_args_into_dataclasses(defaults + options)
tasks, harder = paracosm.stream(world, hops="0-1"), ["1-2", "2-3"]


class Curriculum(TrainerCallback):
    def on_log(self, args, state, control, logs, **_):
        if harder and logs.get("success", 0) > 0.7:
            tasks.set(hops=harder.pop(0))


trainer = grpo_trainer(tasks, model=model, args=config, callbacks=[Curriculum()])
trainer.train()
trainer.save_model()
