"""Plays many episodes with one model, with no padding and no token read twice.

`generate` pads a batch, and reads each transcript again on every turn, which would be most of the cost of a test. Here
the new tokens of all episodes go through the model as one row, and only attention takes the episodes one by one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import torch
from transformers import AttentionInterface

from paracosm.training.transfer.transcripts import Chat, Play, Transcript

_ATTENTION = "paracosm_slots"
_ROOM = 512  # Tokens by which a slot's memory grows.


class Slot:
    """The keys and values of one episode. The next one keeps those of the tokens that both begin with."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.fresh = range(0)  # The positions that the model has yet to read.
        self._memory: dict[int, Any] = {}

    def hold(self, tokens: list[int], at_most: int) -> None:
        """No more than `at_most` of them are taken as read."""
        pairs = zip(self.tokens, tokens[:at_most], strict=False)
        known = next((at for at, (old, new) in enumerate(pairs) if old != new), min(len(self.tokens), at_most))
        self.tokens, self.fresh = list(tokens), range(known, len(tokens))

    def add(self, token: int) -> None:
        self.tokens.append(token)
        self.fresh = range(len(self.tokens) - 1, len(self.tokens))

    def attend(self, layer: int, query: Any, pairs: Any, scale: float) -> Any:
        start, stop, memory = self.fresh.start, self.fresh.stop, self._memory.get(layer, pairs[..., :0, :])
        if memory.shape[-2] < stop:
            room = pairs.new_empty((*pairs.shape[:-2], stop - start + _ROOM, pairs.shape[-1]))
            memory = self._memory[layer] = torch.cat([memory[..., :start, :], room], -2)
        memory[..., start:stop, :] = pairs
        mask = query.new_ones((stop - start, stop), dtype=torch.bool).tril(start) if stop - start > 1 else None
        keys, values = memory[..., :stop, :]
        return torch.nn.functional.scaled_dot_product_attention(query, keys, values, mask, scale=scale, enable_gqa=True)


def _attention(
    module: Any, query: Any, key: Any, value: Any, mask: None, *, scaling: float, slots: list[Slot], **_: Any
) -> tuple[Any, None]:
    sizes = [len(slot.fresh) for slot in slots]
    parts = zip(slots, query.split(sizes, -2), torch.stack([key, value]).split(sizes, -2), strict=True)
    attended = [slot.attend(module.layer_idx, queries, pairs, scaling) for slot, queries, pairs in parts]
    return torch.cat(attended, -2).transpose(1, 2).contiguous(), None


AttentionInterface.register(_ATTENTION, _attention)


@contextmanager
def reading(model: Any) -> Iterator[None]:
    """`logits` works only inside this. The model then has its default attention again, with which it was loaded."""
    attention, was_training = model.get_correct_attn_implementation(None), model.training
    model.set_attn_implementation(_ATTENTION)
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.set_attn_implementation(attention)
        model.train(was_training)


def logits(model: Any, slots: list[Slot], kept: list[int]) -> Any:
    """Reads the slots' fresh tokens. `kept` counts among all of those."""
    tokens = [slot.tokens[at] for slot in slots for at in slot.fresh]
    positions = [at for slot in slots for at in slot.fresh]
    return model(
        input_ids=torch.tensor([tokens], device=model.device),
        position_ids=torch.tensor([positions], device=model.device),
        logits_to_keep=torch.tensor(kept, device=model.device),
        use_cache=False,
        slots=slots,
    ).logits[0]


def foreseen(model: Any, slot: Slot, solved: Transcript) -> list[bool]:
    """For each turn of a solution, whether the model would write exactly that, given the right turns before it."""
    slot.hold(solved.tokens, solved.spans[0].start - 1)
    kept = [at - 1 - slot.fresh.start for span in solved.spans for at in span]
    guesses = logits(model, [slot], kept).argmax(-1).split([len(span) for span in solved.spans])
    return [each.tolist() == solved.tokens[s.start : s.stop] for each, s in zip(guesses, solved.spans, strict=True)]


def play_all(
    model: Any, chat: Chat, plays: Iterable[tuple[int, Play]], width: int, sample: bool = False
) -> Iterator[tuple[int, Transcript]]:
    """Gives each episode, with its number, as it ends. The next then takes its slot."""
    waiting, idle = iter(plays), [Slot() for _ in range(width)]
    busy: dict[Slot, tuple[int, Play, list[int]]] = {}
    while True:
        while idle and (entry := next(waiting, None)):
            slot, opening = idle.pop(), next(entry[1])
            slot.hold(opening, len(opening) - 1)
            busy[slot] = (*entry, [])
        if not (slots := list(busy)):
            return
        scores = logits(model, slots, [end - 1 for end in accumulate(len(slot.fresh) for slot in slots)])
        chosen = scores.float().softmax(-1).multinomial(1)[:, 0] if sample else scores.argmax(-1)
        for slot, token in zip(slots, chosen.tolist(), strict=True):
            number, play, turn = busy[slot]
            turn.append(token)
            if not chat.is_whole(turn, len(slot.tokens) + 1):
                slot.add(token)
                continue
            try:
                tokens = play.send(turn)
            except StopIteration as ended:
                del busy[slot]
                idle.append(slot)
                yield number, ended.value
            else:
                slot.hold(tokens, len(tokens) - 1)
                busy[slot] = number, play, []
