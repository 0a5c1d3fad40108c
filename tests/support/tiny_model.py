"""A randomly initialised model with a real tokenizer, and tool calls as its chat template spells them."""

import json
import os
import re
from functools import cache
from tempfile import TemporaryDirectory

# These libraries report their use unless told not to. Import this file before any of them.
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "RAY_USAGE_STATS_ENABLED": "0"}
os.environ |= {"TRL_EXPERIMENTAL_SILENCE": "1", "WANDB_MODE": "disabled"}
# Other tests run beside these, and PyTorch's threads spin while they wait for one that has no core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from tokenizers import Tokenizer
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed
from trl.chat_template_utils import qwen2_5_chat_template

END = "<|im_end|>"
_scratch = TemporaryDirectory()


@cache
def tokenizer():
    """SmolLM2's, with only its commonest tokens, as a step's time goes on the size of the vocabulary."""
    whole = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    parts = json.loads(whole.backend_tokenizer.to_str())
    kept = parts["model"]["vocab"] = {token: at for token, at in parts["model"]["vocab"].items() if at < 4096}
    parts["model"]["merges"] = [pair for pair in parts["model"]["merges"] if {*pair, "".join(pair)} <= kept.keys()]
    backend = Tokenizer.from_str(json.dumps(parts))
    loaded = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=END, pad_token=END, model_max_length=16384)
    loaded.chat_template = qwen2_5_chat_template  # Its own drops the tools.
    return loaded


@cache
def folder():
    set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    tokens = {"eos_token_id": tokenizer().eos_token_id, "pad_token_id": tokenizer().pad_token_id}
    config = LlamaConfig(vocab_size=len(tokenizer()), max_position_embeddings=16384, **sizes, **tokens)
    LlamaForCausalLM(config).save_pretrained(_scratch.name)
    tokenizer().save_pretrained(_scratch.name)
    return _scratch.name


def spelled(call):
    if call.name == "say":
        return call.arguments["text"]
    return f"<tool_call>\n{json.dumps({'name': call.name, 'arguments': call.arguments})}\n</tool_call>"


def next_turn(calls, ids):
    """The tokens of the next of these calls, after a conversation so far."""
    made = tokenizer().decode(ids).count("<|im_start|>assistant") - 1
    return tokenizer().encode((spelled(calls[made]) if made < len(calls) else "Done.") + END)


def heard(text):
    """The role and the text of each reply."""
    turns = re.findall(r"<\|im_start\|>user\n(<tool_response>\n)?(.*?)(?:\n</tool_response>)?<\|im_end\|>", text, re.S)
    return [("tool" if tag else "user", reply) for tag, reply in turns]


def first_prompt(task):
    messages = [{"role": "system", "content": task.system}, {"role": "user", "content": task.prompt}]
    tools = [{"type": "function", "function": tool} for tool in task.tools if tool["name"] != "say"]
    return tokenizer().apply_chat_template(messages, tools=tools, add_generation_prompt=True, tokenize=False)
