"""The solution of a task against each of its rivals, as TRL's DPOTrainer loads preferences."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from paracosm.adapters.chat_messages import functions
from paracosm.adapters.export import sft
from paracosm.adapters.export.jsonl_rows import Row
from paracosm.adapters.export.lengths import Lengths
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.reader import Dataset

MEMBERS = ("id", "intent", "level", "rival", "prompt", "chosen", "rejected", "tools")


def from_rivals(dataset: Dataset, lengths: Lengths, left_out: Counter[str]) -> Iterator[Row]:
    """The turns that a pair shares are in its prompt, so both sides begin with the call at which they part."""
    for task in dataset:
        if not task.rivals:
            left_out["aren't jobs or conversations and have no event, so they have no rivals"] += 1
            continue
        right, reward = sft.conversation(task, sft.one_a_turn(task, task.solution))
        tools = json.dumps(functions(task))
        if reward != 1:
            raise ParacosmError(f"the solution of task {task.id} doesn't score; `paracosm verify` says why")
        lengths.add(right, tools)
        for rival in task.rivals:
            wrong, reward = sft.conversation(task, sft.one_a_turn(task, rival.calls))
            if reward:
                raise ParacosmError(f"the rival {rival.name} of task {task.id} scores; `paracosm verify` says why")
            if wrong == right[: len(wrong)] or right == wrong[: len(right)]:
                continue  # One side would be empty, as when a rival only falls silent.
            lengths.add(wrong, tools)
            shared = next(at for at, (ours, theirs) in enumerate(zip(right, wrong, strict=False)) if ours != theirs)
            values = (
                task.id,
                task.intent,
                task.level or 0,
                rival.name,
                right[:shared],
                right[shared:],
                wrong[shared:],
                tools,
            )
            yield dict(zip(MEMBERS, values, strict=True))
