"""Supervised training on what `paracosm export DIR --format sft --out FILE` wrote. Needs the `trl` extra.

Usage: python examples/trl_sft.py FILE MODEL [any of SFTConfig's options]
"""

import os
import sys

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from datasets import Dataset
from transformers import HfArgumentParser
from trl import SFTConfig, SFTTrainer

file, model, *options = sys.argv[1:]
# TRL's own max_length, 1,024 tokens, would cut most conversations off before their first call.
defaults = ["--output_dir", "sft", "--max_length", "16384", "--assistant_only_loss", "--report_to", "none"]
(config,) = HfArgumentParser(SFTConfig).parse_args_into_dataclasses(defaults + options)
trainer = SFTTrainer(model, config, train_dataset=Dataset.from_json(file))
trainer.train()
trainer.save_model()
