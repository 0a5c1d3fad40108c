"""GRPO with TRL. Rollouts are played as tests are, so both protocols work, with any chat template."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import datasets
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from paracosm.engine.task import Task
from paracosm.training.transfer import decoding, train_sft
from paracosm.training.transfer.config import Model, Training
from paracosm.training.transfer.transcripts import Chat


class _Budget(TrainerCallback):  # type: ignore[misc]
    """A rollout's length isn't known beforehand, so training ends with the step that reaches the budget."""

    def __init__(self, tokens: int) -> None:
        self._tokens = tokens

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.num_input_tokens_seen >= self._tokens:
            control.should_training_stop = control.should_log = True
            control.should_save = False  # Resuming from it would take a step too many.


def _reward(earned: list[float], **_: Any) -> list[float]:
    return earned


def rollouts(model: Any, chat: Chat, tasks: list[Task], width: int, credit: bool = False) -> dict[str, Any]:
    """In the form of TRL's `rollout_func`. `env_mask` keeps the replies out of the loss."""
    generator = decoding.TransformersGenerator(model, chat, sample=True)
    ended = dict(decoding.play_all(generator, enumerate(map(chat.play, tasks)), width))
    played = [ended[number] for number in range(len(tasks))]
    scores = [each.dialogue.episode.score() for each in played]
    return {
        "prompt_ids": [each.tokens[: each.spans[0].start] for each in played],
        "completion_ids": [each.tokens[each.spans[0].start :] for each in played],
        "env_mask": [list(map(int, each.own[each.spans[0].start :])) for each in played],
        "logprobs": None,
        "earned": [score.credit if credit else score.reward for score in scores],
    }


def reinforce(
    folder: Path,
    tasks: Sequence[Task],
    chat: Chat,
    model: Model,
    training: Training,
    budget: int,
    start: Path | None,
    tell: Callable[[str], None],
) -> None:
    def roll_out(prompts: list[str], trainer: Any) -> dict[str, Any]:
        chosen = [tasks[int(prompt)] for prompt in prompts]
        return rollouts(trainer.model.get_base_model(), chat, chosen, model.episodes, training.reward == "credit")

    order = random.Random(training.seed + 1).sample(range(len(tasks)), len(tasks))
    trainer = GRPOTrainer(
        train_sft.with_adapter(model, training, start),
        reward_funcs=_reward,
        args=GRPOConfig(
            **train_sft.shared_options(folder, model, training),
            num_generations=training.group,
            max_completion_length=chat.agent.context,
            max_steps=budget,  # Never reached, so the rate can't follow a schedule.
            lr_scheduler_type="constant",
            shuffle_dataset=False,
        ),
        # TRL drops a batch that isn't full.
        train_dataset=datasets.Dataset.from_dict({"prompt": list(map(str, order * -(-training.batch // len(order))))}),
        processing_class=chat.tokenizer,
        rollout_func=roll_out,
        callbacks=[_Budget(budget)],
    )

    def counts() -> dict[str, int]:
        return {"episodes": trainer.state.global_step * training.batch, "tokens": trainer.state.num_input_tokens_seen}

    tell(f"GRPO for {budget:,} tokens")
    train_sft.run(trainer, folder, tell, counts)
