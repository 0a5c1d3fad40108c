"""From an arm's tasks to its adapter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from paracosm.engine.task import Task
from paracosm.training import fitting, reinforcing
from paracosm.training.config import Model, Training
from paracosm.training.stages import COST, read_json
from paracosm.training.transcripts import Chat


def trained(
    folder: Path, tasks: Sequence[Task], chat: Chat, model: Model, training: Training, tell: Callable[[str], None]
) -> Path:
    """SFT, GRPO, or one and then the other within one budget. A phase is over once it has its cost."""
    sft, grpo = folder / "sft", folder / "grpo"
    budget = training.tokens if training.method == "sft" else round(training.warm_up * training.tokens)
    if budget and not (sft / COST).exists():
        fitting.imitate(sft, tasks, chat, model, training, budget, tell)
    if training.method == "sft":
        return sft / fitting.ADAPTER
    if not (grpo / COST).exists():
        start, spent = (sft / fitting.ADAPTER, read_json(sft / COST)["tokens"]) if budget else (None, 0)
        reinforcing.reinforce(grpo, tasks, chat, model, training, max(1, training.tokens - spent), start, tell)
    return grpo / fitting.ADAPTER
