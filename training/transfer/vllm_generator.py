"""Plays tests through vLLM, which is much faster than transformers on a GPU."""

from __future__ import annotations

import importlib
import importlib.util
import os
from pathlib import Path

from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.config import Model
from paracosm.training.transfer.transcripts import Chat

_RANKS = (8, 16, 32, 64, 128, 256)  # That vLLM can be set up for.
_GPU_SHARE = 0.5  # The rest is for the model that measures next calls.


def is_wanted(model: Model, rank: int) -> bool:
    is_usable = model.device == "cuda" and rank <= _RANKS[-1] and importlib.util.find_spec("vllm") is not None
    if model.engine == "vllm" and not is_usable:
        raise ParacosmError(f'model.engine = "vllm" needs vLLM, the device cuda, and a rank up to {_RANKS[-1]}')
    return is_usable and model.engine != "transformers"


class VllmGenerator:
    def __init__(self, model: Model, adapter: Path | None, rank: int, chat: Chat) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")  # Training has already used the GPU here.
        self._vllm, self._chat = importlib.import_module("vllm"), chat
        self._adapter = adapter and importlib.import_module("vllm.lora.request").LoRARequest("arm", 1, str(adapter))
        self._engine = self._vllm.LLM(
            model=model.name,
            dtype=model.dtype,
            max_model_len=chat.agent.context,
            enable_prefix_caching=True,
            enable_lora=adapter is not None,
            max_lora_rank=next(each for each in _RANKS if each >= rank),
            gpu_memory_utilization=_GPU_SHARE,
            generation_config="vllm",  # And not the model's own settings for sampling.
        )

    def turns(self, transcripts: dict[int, list[int]]) -> list[list[int]]:
        chat, prompts = self._chat, list(transcripts.values())
        limits = (min(chat.agent.turn_tokens, chat.agent.context - len(tokens)) for tokens in prompts)
        outputs = self._engine.generate(
            [{"prompt_token_ids": tokens} for tokens in prompts],
            [
                self._vllm.SamplingParams(temperature=0, max_tokens=limit, stop_token_ids=[chat.end], ignore_eos=True)
                for limit in limits
            ],
            lora_request=self._adapter,
            use_tqdm=False,
        )
        turns = []
        for tokens, output in zip(prompts, outputs, strict=True):
            turn = list(output.outputs[0].token_ids)
            sizes = (size for size in range(1, len(turn)) if chat.is_whole(turn[:size], len(tokens) + size))
            turns.append(turn[: next(sizes, len(turn))])
        return turns
