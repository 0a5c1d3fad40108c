"""Supervised training on what `paracosm export DIR --format sft --out FILE` wrote. Needs the `trl` extra.

Usage: python examples/trl_sft.py FILE MODEL [any of SFTConfig's options]
"""

import json
import os
import sys

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from datasets import Dataset
from transformers import AutoConfig, AutoTokenizer, HfArgumentParser
from trl import SFTConfig, SFTTrainer

file, model, *options = sys.argv[1:]
context = AutoConfig.from_pretrained(model).get_text_config().max_position_embeddings
defaults = ["--output_dir", "sft", "--max_length", str(context), "--assistant_only_loss", "--report_to", "none"]
(config,) = HfArgumentParser(SFTConfig).parse_args_into_dataclasses(defaults + options)
rows, tokenizer = Dataset.from_json(file), AutoTokenizer.from_pretrained(model)


def length(row):
    return len(tokenizer.apply_chat_template(row["messages"], tools=json.loads(row["tools"]) or None)["input_ids"])


# TRL would silently cut a conversation at max_length, and drop it if no call is left.
if config.max_length and (longest := max(map(length, rows))) > config.max_length:
    sys.exit(
        f"A conversation has {longest:,} tokens, but max_length is {config.max_length:,} and the model's context"
        f" {context:,}. To offer fewer tools, export with --distractors 0 or --tools catalogue."
    )
trainer = SFTTrainer(model, config, train_dataset=rows)
trainer.train()
trainer.save_model()
