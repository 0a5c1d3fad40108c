"""From an arm's tasks to its adapter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from paracosm.engine.task import Task
from paracosm.training.transfer import train_grpo, train_sft
from paracosm.training.transfer.checkpoints import COST, read_json
from paracosm.training.transfer.config import Model, Training
from paracosm.training.transfer.transcripts import Chat


def trained(
    folder: Path, tasks: Sequence[Task], chat: Chat, model: Model, training: Training, tell: Callable[[str], None]
) -> Path:
    """SFT, GRPO, or one and then the other within one budget. A phase is over once it has its cost."""
    sft, grpo = folder / "sft", folder / "grpo"
    budget = training.tokens if training.method == "sft" else round(training.warm_up * training.tokens)
    if budget and not (sft / COST).exists():
        train_sft.imitate(sft, tasks, chat, model, training, budget, tell)
    if training.method == "sft":
        return sft / train_sft.ADAPTER
    if not (grpo / COST).exists():
        start, spent = (sft / train_sft.ADAPTER, read_json(sft / COST)["tokens"]) if budget else (None, 0)
        train_grpo.reinforce(grpo, tasks, chat, model, training, max(1, training.tokens - spent), start, tell)
    return grpo / train_sft.ADAPTER
