"""Trains one arm's LoRA adapter with TRL, up to a budget of tokens."""

from __future__ import annotations

import random
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import datasets
from peft import LoraConfig, get_peft_model
from torch.nn.functional import cross_entropy
from transformers import PrinterCallback, TrainerCallback, set_seed
from trl import SFTConfig, SFTTrainer

from paracosm.engine.task import Task
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.checkpoints import COST, read_json, write_json
from paracosm.training.transfer.config import Model, Training
from paracosm.training.transfer.models import load_model, logits_before
from paracosm.training.transfer.transcripts import Chat, Transcript

ADAPTER = "adapter"
_IGNORED = -100


def _checkpoints(folder: Path) -> list[Path]:
    """The trainer's own. A copy under another name, such as checkpoint-best, is the user's."""
    return [path for path in folder.glob("checkpoint-*") if path.name.partition("-")[2].isdecimal() and path.is_dir()]


class Meter(TrainerCallback):  # type: ignore[misc]
    """Counts time over all the sittings of a run. Its file is a checkpoint's last, and so marks it whole."""

    def __init__(self, folder: Path, tell: Callable[[str], None]) -> None:
        self._folder, self._tell = folder, tell
        whole = [path for path in _checkpoints(folder) if (path / COST).exists()]
        self.checkpoint = max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
        self._before = read_json(self.checkpoint / COST) if self.checkpoint else {"seconds": 0, "cpu_seconds": 0}
        self._began = time.monotonic(), time.process_time()

    def cost(self) -> dict[str, float]:
        return {
            "seconds": self._before["seconds"] + time.monotonic() - self._began[0],
            "cpu_seconds": self._before["cpu_seconds"] + time.process_time() - self._began[1],
        }

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        write_json(self._folder / f"checkpoint-{state.global_step}" / COST, self.cost())

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if figures := [f"{name} {logs[name]:.3f}" for name in ("loss", "reward") if name in logs]:
            self._tell(f"step {state.global_step:,}, {', '.join(figures)}")


def shared_options(folder: Path, model: Model, training: Training) -> dict[str, Any]:
    return {
        "output_dir": str(folder),
        "use_cpu": model.device == "cpu",
        "bf16": model.dtype == "bfloat16",
        "activation_checkpointing": model.device != "cpu",
        "per_device_train_batch_size": training.micro_batch,
        "gradient_accumulation_steps": training.batch // training.micro_batch,
        "learning_rate": training.learning_rate,
        "seed": training.seed,
        "save_steps": training.save_steps,
        "save_total_limit": 2,
        "logging_steps": min(training.save_steps, 10),
        "report_to": "none",
        "disable_tqdm": True,
    }


def with_adapter(model: Model, training: Training, start: Path | None) -> Any:
    set_seed(training.seed)
    if start:
        return load_model(model, start, trainable=True)
    loaded = load_model(model)
    frozen = range(loaded.config.get_text_config().num_hidden_layers - training.layers) if training.layers else ()
    lora = LoraConfig(
        r=training.rank,
        lora_alpha=2 * training.rank,
        target_modules="all-linear",  # PEFT refuses `layers_to_transform` beside this.
        exclude_modules=rf"\D*\.({'|'.join(map(str, frozen))})\..*" if frozen else None,
        task_type="CAUSAL_LM",
    )
    return get_peft_model(loaded, lora)


class OwnTurnsTrainer(SFTTrainer):  # type: ignore[misc]
    """Without Triton, TRL scores the whole vocabulary at every token, though nine in ten have no loss."""

    def compute_loss(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None, **_: Any) -> Any:
        labels = inputs["labels"]
        own = (labels != _IGNORED).any(0).nonzero()[:, 0]
        logits = logits_before(model, own, input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"])
        total = cross_entropy(logits.float().mT, labels[:, own], ignore_index=_IGNORED, reduction="sum")
        # Trainer counts a whole batch's tokens for most models. For the others it averages over the micro-batches.
        return total / (num_items_in_batch or (labels != _IGNORED).sum())


def run(trainer: Any, folder: Path, tell: Callable[[str], None], counts: Callable[[], dict[str, int]]) -> None:
    meter = Meter(folder, tell)
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(meter)
    if meter.checkpoint:
        tell(f"resuming from {meter.checkpoint.name}")
    trainer.train(resume_from_checkpoint=meter.checkpoint and str(meter.checkpoint))
    trainer.model.save_pretrained(folder / ADAPTER)
    write_json(folder / "log.json", trainer.state.log_history)
    write_json(folder / COST, counts() | {"steps": trainer.state.global_step} | meter.cost())
    for checkpoint in _checkpoints(folder):
        shutil.rmtree(checkpoint)


def _short_solutions(tasks: Sequence[Task], chat: Chat, seed: int, longest: int | None) -> Iterator[Transcript]:
    order = random.Random(seed).sample(range(len(tasks)), len(tasks))
    while order:
        kept = []
        for index in order:
            solved = chat.solved(tasks[index], must_fit=longest is None)
            if longest is None or len(solved.tokens) <= longest:
                kept.append(index)
                yield solved
        order = kept
    raise ParacosmError(f"no solution has {longest:,} tokens or fewer; raise training.example_tokens")


def examples(
    tasks: Sequence[Task], chat: Chat, budget: int, seed: int, longest: int | None = None
) -> list[dict[str, list[int]]]:
    """Whole solutions in a random order, round again if need be, until the next would pass the budget."""
    rows: list[dict[str, list[int]]] = []
    for solved in _short_solutions(tasks, chat, seed, longest):
        if (budget := budget - len(solved.tokens)) < 0:
            break
        labels = [token if own else _IGNORED for token, own in zip(solved.tokens, solved.own, strict=True)]
        rows.append({"input_ids": solved.tokens, "labels": labels})
    if not rows:
        raise ParacosmError(f"the first solution alone has {len(solved.tokens):,} tokens; raise training.tokens")
    return rows


def imitate(
    folder: Path,
    tasks: Sequence[Task],
    chat: Chat,
    model: Model,
    training: Training,
    budget: int,
    tell: Callable[[str], None],
) -> None:
    rows = examples(tasks, chat, budget, training.seed, training.example_tokens)
    counts = {
        "episodes": len(rows),
        "tokens": sum(len(row["labels"]) for row in rows),
        "own_tokens": sum(label != _IGNORED for row in rows for label in row["labels"]),
    }
    tell(f"SFT on {len(rows):,} solutions, up to step {-(-len(rows) // training.batch):,}")
    trainer = (OwnTurnsTrainer if model.device == "cpu" else SFTTrainer)(
        with_adapter(model, training, None),
        SFTConfig(**shared_options(folder, model, training), num_train_epochs=1, warmup_steps=0.05, max_length=None),
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=chat.tokenizer,
    )
    run(trainer, folder, tell, lambda: counts)
