"""Plays many episodes with one model, through transformers' `generate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

import torch
from torch.nn.functional import pad
from transformers import DynamicCache, DynamicLayer, GenerationConfig, StoppingCriteria, StoppingCriteriaList

from paracosm.training.transfer.models import logits_before, only_logits
from paracosm.training.transfer.transcripts import Chat, Play, Transcript

_Layers = Sequence[Sequence[Any]]  # Each layer's keys and values.


class Generator(Protocol):
    def turns(self, transcripts: dict[int, list[int]]) -> list[list[int]]:
        """The model's next turn in each episode, in order. The keys tell episodes apart from one call to the next."""


class _TurnIsWhole(StoppingCriteria):  # type: ignore[misc]
    def __init__(self, chat: Chat, lengths: list[int], start: int) -> None:
        self._chat, self._lengths, self._start = chat, lengths, start
        self.turns: dict[int, list[int]] = {}

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        for row, turn in enumerate(input_ids[:, self._start :].tolist()):
            if row not in self.turns and self._chat.is_whole(turn, self._lengths[row] + len(turn)):
                self.turns[row] = turn
        return torch.tensor([row in self.turns for row in range(len(input_ids))], device=input_ids.device)


def _shared_length(old: list[int], new: list[int]) -> int:
    pairs = list(zip(old, new, strict=False))
    return next((at for at, pair in enumerate(pairs) if pair[0] != pair[1]), len(pairs))


def _cache_of(layers: _Layers) -> Any:
    cache = DynamicCache()
    for at, (keys, values) in enumerate(layers):
        cache.update(keys, values, at)
    return cache


class TransformersGenerator:
    """Reading is most of a test's cost, so each episode keeps its cache, and reads its new tokens without padding.

    Only the writing is batched. Caches of different lengths can be stacked only for full attention, so a model with
    sliding windows or recurrent layers reads everything again on each turn.
    """

    def __init__(self, model: Any, chat: Chat, sample: bool = False) -> None:
        self._model, self._chat, self._sample = model, chat, sample
        self._read: dict[int, tuple[list[int], _Layers]] = {}  # By episode.

    def _after(self, tokens: list[int], cache: Any = None) -> Any:
        ids = torch.tensor([tokens], device=self._model.device)
        output = self._model(input_ids=ids, cache=cache, use_cache=True, **only_logits(self._model, 1))
        return getattr(output, "cache", None)

    @cached_property
    def _can_stack(self) -> bool:
        cache = self._after([self._chat.end])
        return isinstance(cache, DynamicCache) and all(type(layer) is DynamicLayer for layer in cache.layers)

    def _layers_for(self, number: int, tokens: list[int]) -> _Layers:
        old, layers = self._read.get(number, ([], []))
        known = _shared_length(old, tokens)
        layers = [(keys[:, :, :known], values[:, :, :known]) for keys, values in layers]
        if known == len(tokens):
            return layers
        return [(each.keys, each.values) for each in self._after(tokens[known:], _cache_of(layers)).layers]

    def _stacked(self, transcripts: dict[int, list[int]], width: int) -> Any:
        """The cache for all but the last token of each, padded on the left."""
        rows = [self._layers_for(number, tokens[:-1]) for number, tokens in transcripts.items()]

        def joined(parts: Iterable[Any]) -> Any:
            return torch.cat([pad(part, (0, 0, width - 1 - part.shape[2], 0)) for part in parts])

        return _cache_of([[*map(joined, zip(*layer, strict=True))] for layer in zip(*rows, strict=True)])

    def turns(self, transcripts: dict[int, list[int]]) -> list[list[int]]:
        chat, device, lengths = self._chat, self._model.device, [len(tokens) for tokens in transcripts.values()]
        is_whole = _TurnIsWhole(chat, lengths, width := max(lengths))
        padded = [[chat.end] * (width - len(tokens)) + tokens for tokens in transcripts.values()]
        with _reading(self._model):
            output = self._model.generate(
                input_ids=torch.tensor(padded, device=device),
                attention_mask=torch.tensor([[0] * (width - each) + [1] * each for each in lengths], device=device),
                **{"cache": self._stacked(transcripts, width)} if self._can_stack else {},
                **{"do_sample": True, "top_k": 0} if self._sample else {"do_sample": False},
                stopping_criteria=StoppingCriteriaList([is_whole]),
                max_new_tokens=chat.agent.turn_tokens,
                eos_token_id=chat.end,
                pad_token_id=chat.end,
                use_cache=True,
                return_dict_in_generate=True,
            )
        turns, self._read = [is_whole.turns[row] for row in range(len(lengths))], {}
        for row, (number, tokens) in enumerate(transcripts.items() if self._can_stack else ()):
            read = tokens + turns[row][:-1]  # The last token was written, and not read.
            own = slice(row, row + 1), slice(None), slice(width - len(tokens), width - len(tokens) + len(read))
            self._read[number] = read, [(each.keys[own], each.values[own]) for each in output.cache.layers]
        return turns


@contextmanager
def _reading(model: Any) -> Iterator[None]:
    """A model's own settings for sampling, such as a penalty on repetition, would change what is measured."""
    settings, was_training = model.generation_config, model.training
    model.generation_config = GenerationConfig()
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.generation_config = settings
        model.train(was_training)


def foreseen(model: Any, solved: Transcript) -> list[list[int]]:
    """In place of each token of each turn of a solution, the one that the model would write after the right ones."""
    tokens = torch.tensor([solved.tokens[: solved.spans[-1].stop]], device=model.device)
    own = tokens.new_tensor([at for span in solved.spans for at in span])
    with _reading(model):
        logits = logits_before(model, own, input_ids=tokens)[0]
    return [each.tolist() for each in logits.argmax(-1).split([len(span) for span in solved.spans])]


def play_all(generator: Generator, plays: Iterable[tuple[int, Play]], width: int) -> Iterator[tuple[int, Transcript]]:
    """Plays `width` episodes at a time. Gives each, with its number, as it ends."""
    waiting = iter(plays)
    while batch := dict(islice(waiting, width)):
        transcripts = {number: next(play) for number, play in batch.items()}
        while transcripts:
            for number, turn in zip(list(transcripts), generator.turns(transcripts), strict=True):
                try:
                    transcripts[number] = batch[number].send(turn)
                except StopIteration as ended:
                    del transcripts[number]
                    yield number, ended.value
