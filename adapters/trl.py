"""Environments and rewards for TRL's GRPOTrainer."""

from __future__ import annotations

import functools
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

from paracosm.adapters.chat_messages import functions, opening
from paracosm.adapters.extras import require
from paracosm.engine.scoring.group_rewards import completion_rewards
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Task, TaskEpisode
from paracosm.grammar.diagnostics import ParacosmError

with require("trl"):
    import datasets
    from accelerate.utils import gather_object
    from huggingface_hub import constants
    from trl import GRPOConfig, GRPOTrainer

__all__ = ["grpo_trainer"]


class _Environment:
    episode: TaskEpisode

    def reset(self, task: Task, **row: Any) -> None:
        self.episode = task.start()


def _method(name: str) -> Callable[..., str]:
    def call(self: _Environment, /, **arguments: Any) -> str:
        return self.episode.call(name, arguments).text

    call.__name__ = name
    return call


@functools.lru_cache(256)
def _factory(tools: str) -> type[_Environment]:
    """TRL calls a method by its `__name__`, so the attributes are numbered and a tool may be named `reset`."""
    methods = {f"tool_{at}": _method(tool["function"]["name"]) for at, tool in enumerate(json.loads(tools))}
    return type("Environment", (_Environment,), methods)


class _ByTools(dict[str, Any]):
    """An environment's name is the JSON of its tools, so none has to be known before its first task."""

    def __init__(self, make: Callable[[str], Any], first: str) -> None:
        super().__init__({first: make(first)})
        self._make = make

    def __contains__(self, tools: object) -> bool:
        return True

    def __missing__(self, tools: str) -> Any:
        return self._make(tools)


class _Window:
    """An iterator's tasks by position. The last few are kept, as TRL reads each once for every rollout."""

    def __init__(self, tasks: Iterator[Task], kept: int) -> None:
        self._tasks, self._drawn = tasks, 0
        self._recent: deque[Task] = deque(maxlen=kept)

    def __getitem__(self, index: int) -> Task:
        if index < self._drawn - len(self._recent):  # Training has begun again.
            self._drawn = index
            self._recent.clear()
        while self._drawn <= index:
            if (task := next(self._tasks, None)) is None:
                raise ParacosmError(f"the iterator ended after {self._drawn:,} tasks; pass a list, or an endless one")
            self._recent.append(task)
            self._drawn += 1
        return self._recent[index - self._drawn]


class _Rows:
    """Makes a row only when TRL asks for it."""

    tasks: Sequence[Task] | _Window

    def __call__(self, batch: dict[str, list[int]]) -> dict[str, list[Any]]:
        tasks = [self.tasks[index] for index in batch["index"]]
        if not all(isinstance(task, Task) for task in tasks):
            raise ParacosmError("the tasks must be a dataset from open_dataset, or a list or an iterator of Task")
        tools = [json.dumps(functions(task)) for task in tasks]
        return {"prompt": [opening(task) for task in tasks], "environment": tools, "task": tasks}


def _rows(tasks: Sequence[Task] | _Window, count: int) -> datasets.Dataset:
    if not count:
        raise ParacosmError("there are no tasks")
    rows, table = _Rows(), datasets.Dataset.from_dict({"index": range(count)})
    table.set_transform(rows)
    rows.tasks = tasks  # Only now, or `datasets` would pickle every task for a fingerprint.
    return table


def _streamed(tasks: Iterator[Task], config: GRPOConfig) -> datasets.Dataset:
    if config.max_steps <= 0:
        raise ParacosmError("an iterator of tasks needs GRPOConfig(max_steps=…)")
    # Tasks are drawn in order and in this process, so a change of difficulty takes effect at once.
    config.shuffle_dataset, config.dataloader_num_workers = False, 0
    per_batch = config.generation_batch_size // config.num_generations
    batches = config.max_steps * config.gradient_accumulation_steps // config.steps_per_generation + 1
    return _rows(_Window(tasks, 2 * per_batch), batches * per_batch)


def _completion_focused(environments: list[_Environment], scores: list[Score]) -> list[float]:
    """A task's rollouts may be spread over several processes. Tasks of different datasets may share an id."""
    ids = [(each.episode.task.id, each.episode.task.prompt) for each in environments]
    groups = defaultdict(list)
    for key, score in gather_object(list(zip(ids, scores, strict=True))):
        groups[key].append(score)
    rewards = {key: completion_rewards(groups[key]) for key in set(ids)}
    return [rewards[key][groups[key].index(score)] for key, score in zip(ids, scores, strict=True)]


def grpo_trainer(
    tasks: Iterable[Task],
    *,
    args: GRPOConfig,
    reward: Literal["plain", "completion"] = "plain",
    eval_tasks: Sequence[Task] | None = None,
    **arguments: Any,
) -> GRPOTrainer:
    """A GRPOTrainer whose environments play these tasks. Other keywords, such as `model`, go to GRPOTrainer."""
    if reward not in ("plain", "completion"):
        raise ParacosmError(f'reward must be "plain" or "completion", not {reward!r}')
    if taken := sorted(arguments.keys() & {"train_dataset", "eval_dataset", "environment_factory", "tools"}):
        raise ParacosmError(f"{taken[0]} comes from the tasks, so leave it out")
    pool: dict[str, list[_Environment]] = defaultdict(list)

    def paracosm(environments: list[_Environment], log_metric: Callable[[str, float], None], **_: Any) -> list[float]:
        pool.clear()  # An environment costs nothing to make, and a kept one would keep its universe.
        scores = [each.episode.score() for each in environments]
        log_metric("success", sum(score.reward == 1 for score in scores) / len(scores))
        return [score.reward for score in scores] if reward == "plain" else _completion_focused(environments, scores)

    constants.HF_HUB_DISABLE_TELEMETRY = True  # Or TRL reports each new trainer to Hugging Face.
    args.remove_unused_columns = False
    rows = _rows(tasks, len(tasks)) if isinstance(tasks, Sequence) else _streamed(iter(tasks), args)
    first, others = rows[0]["environment"], arguments.pop("reward_funcs", [])
    trainer = GRPOTrainer(
        args=args,
        train_dataset=rows,
        eval_dataset=None if eval_tasks is None else _rows(eval_tasks, len(eval_tasks)),
        environment_factory=_ByTools(_factory, first),
        reward_funcs=[paracosm, *(others if isinstance(others, list) else [others])],
        **arguments,
    )
    # TRL lists each environment's tools once, from Python signatures. These two private tables are replaced, so that
    # a task can bring new tools and the model sees the very schemas that it does in `export` and `eval`.
    if not {"_env_tools", "_environment_pool"} <= vars(trainer).keys():
        raise ParacosmError('this release of TRL keeps its environments differently; run pip install ".[trl]"')
    trainer._env_tools, trainer._environment_pool = _ByTools(json.loads, first), pool
    return trainer
