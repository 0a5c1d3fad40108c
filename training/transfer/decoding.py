"""Plays many episodes with one model, through transformers' `generate`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Protocol

import torch
from transformers import DynamicCache, DynamicLayer, GenerationConfig, StoppingCriteria, StoppingCriteriaList

from paracosm.training.transfer.models import logits_before
from paracosm.training.transfer.transcripts import Chat, Play, Transcript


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
    return next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(new))


class TransformersGenerator:
    """Reading each transcript again on every turn would be most of a test's cost, so the cache is kept between turns.

    A batch's turns and replies differ in length, which leaves masked gaps in it. Only full attention ignores those, so
    a model with sliding windows or recurrent layers does read everything again.
    """

    def __init__(self, model: Any, chat: Chat, sample: bool = False) -> None:
        self._model, self._chat, self._sample = model, chat, sample
        self._cache: Any = None
        self._read: dict[int, list[int]] = {}  # Each episode's tokens, in the order of the cache's rows.
        self._mask: Any = None

    def _kept(self, transcripts: dict[int, list[int]]) -> Any:
        """The mask of what is cached for these episodes, after dropping the others."""
        if self._cache is not None and transcripts.keys() <= self._read.keys():
            places = {number: row for row, number in enumerate(self._read)}
            rows = self._mask.new_tensor([places[number] for number in transcripts])
            if self._mask.shape[1] <= 2 * max(map(len, transcripts.values())):  # Or the gaps cost more than they save.
                self._cache.batch_select_indices(rows)
                shared = [[_shared_length(self._read[number], tokens[:-1])] for number, tokens in transcripts.items()]
                return self._mask[rows] * (self._mask[rows].cumsum(1) <= rows.new_tensor(shared))
        self._cache = None
        return torch.zeros((len(transcripts), 0), dtype=torch.long, device=self._model.device)

    def turns(self, transcripts: dict[int, list[int]]) -> list[list[int]]:
        chat, known = self._chat, self._kept(transcripts)
        fresh = [tokens[count:] for tokens, count in zip(transcripts.values(), known.sum(1).tolist(), strict=True)]
        width = max(map(len, fresh))
        mask = torch.cat([known, known.new_tensor([[0] * (width - len(each)) + [1] * len(each) for each in fresh])], 1)
        is_whole = _TurnIsWhole(chat, [len(tokens) for tokens in transcripts.values()], start := mask.shape[1])
        with _reading(self._model):
            output = self._model.generate(
                input_ids=mask.new_tensor([[chat.end] * (start - len(each)) + each for each in fresh]),
                attention_mask=mask,
                **{"cache": self._cache} if self._cache is not None else {},
                **{"do_sample": True, "top_k": 0} if self._sample else {"do_sample": False},
                stopping_criteria=StoppingCriteriaList([is_whole]),
                max_new_tokens=chat.agent.turn_tokens,
                eos_token_id=chat.end,
                pad_token_id=chat.end,
                use_cache=True,
                return_dict_in_generate=True,
            )
        turns = [is_whole.turns[row] for row in range(len(fresh))]
        read = output.sequences.shape[1] - start - 1  # The last token was written, and not read.
        self._mask = torch.cat([mask, mask.new_tensor([[at < len(turn) for at in range(read)] for turn in turns])], 1)
        self._read = {number: tokens + turn for (number, tokens), turn in zip(transcripts.items(), turns, strict=True)}
        cache = output.cache
        is_full = isinstance(cache, DynamicCache) and all(type(layer) is DynamicLayer for layer in cache.layers)
        self._cache = cache if is_full else None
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


def foreseen(model: Any, solved: Transcript) -> list[list[bool]]:
    """For each token of each turn of a solution, whether the model would write it, given the right ones before."""
    tokens = torch.tensor([solved.tokens], device=model.device)
    own = tokens.new_tensor([at for span in solved.spans for at in span])
    with _reading(model):
        logits = logits_before(model, own, input_ids=tokens)[0]
    return [each.tolist() for each in (logits.argmax(-1) == tokens[0, own]).split([len(s) for s in solved.spans])]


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
