"""Loads the model and its tokenizer."""

from __future__ import annotations

import gc
import inspect
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
from huggingface_hub import constants
from peft import PeftModel

from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.config import Model

constants.HF_HUB_DISABLE_TELEMETRY = True  # Or TRL reports each new trainer to Hugging Face.
datasets.disable_progress_bars()
transformers.logging.disable_progress_bar()


def _loaded(kind: Any, model: Model, **options: Any) -> Any:
    try:
        return kind.from_pretrained(model.name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise ParacosmError(f"can't load the model {model.name}: {str(error).strip().splitlines()[0]}") from None


def load_tokenizer(model: Model) -> Any:
    """Also refuses, before any training, a model that couldn't be tested."""
    if model.device == "cuda" and not torch.cuda.is_available():
        raise ParacosmError("the device is cuda, but PyTorch sees no GPU")
    config = _loaded(transformers.AutoConfig, model)
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise ParacosmError(f"{model.name} isn't a causal language model")
    return _loaded(transformers.AutoTokenizer, model)


def release_memory() -> None:
    """Another process can have the GPU's memory only once PyTorch has let go of it."""
    gc.collect()
    torch.cuda.empty_cache()


def load_model(model: Model, adapter: Path | None = None, trainable: bool = False) -> Any:
    loaded = _loaded(transformers.AutoModelForCausalLM, model, dtype=model.dtype).to(model.device)
    if adapter is None:
        return loaded
    adapted = PeftModel.from_pretrained(loaded, adapter, is_trainable=trainable)
    return adapted if trainable else adapted.merge_and_unload()


def only_logits(model: Any, wanted: Any) -> dict[str, Any]:
    """Options with which most models work out only the last so many logits, or those at these positions."""
    base = model.get_base_model() if isinstance(model, PeftModel) else model
    return {"logits_to_keep": wanted} if "logits_to_keep" in inspect.signature(base.forward).parameters else {}


def logits_before(model: Any, positions: Any, **inputs: Any) -> Any:
    """The logits that predict the tokens at these positions."""
    options = only_logits(model, positions - 1)
    logits = model(**inputs, **options, use_cache=False).logits
    return logits if options else logits[:, positions - 1]
