"""Environments and rewards for TRL's GRPOTrainer."""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

from paracosm.adapters.chat_messages import functions, opening
from paracosm.adapters.extras import require
from paracosm.adapters.turn_loop import Turn, TurnLoop, is_conversation
from paracosm.adapters.unanswered_tools import require_answered
from paracosm.engine.scoring.group_rewards import completion_rewards
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.grammar.diagnostics import ParacosmError

with require("trl"):
    import datasets
    from accelerate.utils import gather_object
    from huggingface_hub import constants
    from trl import GRPOConfig, GRPOTrainer

__all__ = ["grpo_trainer"]
# TRL goes on only after a call. So the user's reply comes as this tool's, and `_render` writes it as a user turn.
_USER = "user-turn"
_MARK = "\ue000"


class _Environment:
    """Plays the rollout at one position of a batch. TRL takes its public methods for the tools."""

    episode: TaskEpisode
    loop: TurnLoop
    reply: str | None = None  # The user's, until TRL fetches it.
    can_talk = False  # Whether TRL has told `_parse` whose turn it reads.
    failure: Exception | None = None
    context: int | None = None  # The model's, in tokens.

    def reset(self, task: Task, **row: Any) -> None:
        self.episode, self.failure, self.reply = task.start(), None, None
        self.loop = TurnLoop(self.episode)


def _method(name: str) -> Callable[..., str]:
    def call(self: _Environment, /, **arguments: Any) -> str:
        if name == _USER:
            reply, self.reply = self.reply, None
            return reply or ""
        try:
            return self.episode.call(name, arguments).text
        except Exception as error:  # An agent's mistake raises nothing. TRL makes this the reply, and goes on.
            self.failure = error
            raise

    call.__name__ = name
    return call


@functools.lru_cache(256)
def _environment_class(*tools: str) -> type[_Environment]:
    """TRL calls a method by its `__name__`, so the attributes are numbered and a tool may be named `reset`."""
    return type("Environment", (_Environment,), {f"tool_{at}": _method(name) for at, name in enumerate(tools)})


def _owner(tools: Any) -> _Environment | None:
    """The environment whose methods these are."""
    owner = getattr(tools[0], "__self__", None) if tools else None
    return owner if isinstance(owner, _Environment) else None


def _is_for_user(messages: Any) -> bool:
    """Whether these are the made-up messages from which TRL learns the tokens between two turns of the model's."""
    calls = messages[1].get("tool_calls") if len(messages) > 1 and isinstance(messages[1], dict) else None
    return bool(calls and calls[0]["function"]["name"] == _USER)


def _user_turn(apply_chat_template: Callable[..., Any], tokenizer: Any, messages: Any, **options: Any) -> Any:
    """TRL renders them without the reply and with it, and keeps the difference.

    Templates may rewrite an assistant's message once a user's follows it, so both begin with the same stand-in.
    """
    has_parts = isinstance(messages[0]["content"], list)  # As for a model that takes images.
    ids = tokenizer.encode("message", add_special_tokens=False)
    if len(messages) > 2:
        said = {"role": "assistant", "content": [{"type": "text", "text": _MARK}] if has_parts else _MARK}
        reply = {"role": "user", "content": messages[2]["content"]}
        text = apply_chat_template([messages[0], said, reply], **options | {"tokenize": False})
        ids += tokenizer.encode(text.partition(_MARK)[2], add_special_tokens=False)
    return [ids] if has_parts else ids


def _render(apply_chat_template: Callable[..., Any], tokenizer: Any, /, *arguments: Any, **options: Any) -> Any:
    """Shows the task's own schemas, which a Python signature can't express, and refuses a prompt that can't fit."""
    if arguments and _is_for_user(arguments[0]):
        return _user_turn(apply_chat_template, tokenizer, *arguments, **options)
    if (environment := _owner(options.get("tools"))) is None:
        return apply_chat_template(*arguments, **options)
    task = environment.episode.task
    rendered = apply_chat_template(*arguments, **options | {"tools": functions(task)})
    # TRL would throw away each tool's reply, and score what is left.
    if environment.context and (size := len(rendered["input_ids"][0])) >= environment.context:
        problem = f"the prompt of task {task.id} has {size:,} tokens, and the model's context {environment.context:,}"
        raise ParacosmError(f"{problem}; offer fewer tools, with distractors=0 or tools='catalogue' in open_dataset")
    return rendered


def _parse(parse_response: Callable[..., Any], end: str | None, /, *arguments: Any, **options: Any) -> Any:
    """The schemas give arguments their types, where the model writes them all as text. A message goes to the user."""
    if (environment := _owner(options.get("tools"))) is None:
        return parse_response(*arguments, **options)
    task, environment.can_talk = environment.episode.task, True
    parsed = parse_response(*arguments, **options | {"tools": functions(task)})
    if is_conversation(task) and parsed is not None and not parsed.get("tool_calls"):
        responses = environment.loop.take(Turn((parsed.get("content") or "").removesuffix(end or "")))
        if not environment.loop.is_over:
            environment.reply = responses[0].text
            parsed["tool_calls"] = [{"type": "function", "function": {"name": _USER, "arguments": {}}}]
    return parsed


class _Trainer(GRPOTrainer):  # type: ignore[misc]
    """TRL wants to know every environment beforehand, but a task may bring new tools at any time.

    So there is one environment for each position in a batch, and it takes on its task's tools as the batch begins.
    """

    def __init__(self, *, args: GRPOConfig, **arguments: Any) -> None:
        positions = max(args.generation_batch_size, args.per_device_eval_batch_size)
        self._by_position = [_environment_class("finish")() for _ in range(positions)]
        factories = {str(at): lambda each=each: each for at, each in enumerate(self._by_position)}
        super().__init__(args=args, environment_factory=factories, **arguments)
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        for environment in self._by_position:
            environment.context = (args.use_vllm and args.vllm_max_model_length) or context
        processor = self.processing_class
        tokenizer: Any = getattr(processor, "tokenizer", processor)
        processor.apply_chat_template = functools.partial(_render, processor.apply_chat_template, tokenizer)
        tokenizer.parse_response = functools.partial(_parse, tokenizer.parse_response, tokenizer.eos_token)

    def _routed(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for environment, row in zip(self._by_position, rows, strict=False):
            environment.__class__ = _environment_class(*row["tool_names"])
        return [row | {"environment": str(at)} for at, row in enumerate(rows)]

    def training_step(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        return super().training_step(model, self._routed(inputs), *arguments, **options)

    def prediction_step(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        return super().prediction_step(model, self._routed(inputs), *arguments, **options)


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
        for task in tasks:
            require_answered(task)
        tools = [(*(tool["name"] for tool in task.tools), *[_USER] * is_conversation(task)) for task in tasks]
        return {"prompt": [opening(task) for task in tasks], "tool_names": tools, "task": tasks}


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
    reward: Literal["plain", "credit", "completion"] = "plain",
    eval_tasks: Sequence[Task] | None = None,
    **arguments: Any,
) -> GRPOTrainer:
    """A GRPOTrainer whose environments play these tasks. Other keywords, such as `model`, go to GRPOTrainer."""
    if reward not in ("plain", "credit", "completion"):
        raise ParacosmError(f'reward must be "plain", "credit" or "completion", not {reward!r}')
    if taken := sorted(arguments.keys() & {"train_dataset", "eval_dataset", "environment_factory", "tools"}):
        raise ParacosmError(f"{taken[0]} comes from the tasks, so leave it out")

    def paracosm(environments: list[_Environment], log_metric: Callable[[str, float], None], **_: Any) -> list[float]:
        for each in environments:
            if each.failure:
                problem = f"a tool of task {each.episode.task.id} could not be run, so its rollout has no reward"
                raise ParacosmError(f"{problem}: {each.failure}") from each.failure
            if is_conversation(each.episode.task) and not each.can_talk:
                raise ParacosmError("conversations need trl 1.20 and transformers 5.15, or later ones; upgrade them")
        scores = [each.episode.score() for each in environments]
        log_metric("success", sum(score.reward == 1 for score in scores) / len(scores))
        log_metric("credit", sum(score.credit for score in scores) / len(scores))
        if reward == "completion":
            return _completion_focused(environments, scores)
        return [score.credit if reward == "credit" else score.reward for score in scores]

    constants.HF_HUB_DISABLE_TELEMETRY = True  # Or TRL reports each new trainer to Hugging Face.
    args.remove_unused_columns = False
    rows = _rows(tasks, len(tasks)) if isinstance(tasks, Sequence) else _streamed(iter(tasks), args)
    rows[0]  # A mistake in the tasks shows before a model is loaded.
    others = arguments.pop("reward_funcs", [])
    return _Trainer(
        args=args,
        train_dataset=rows,
        eval_dataset=None if eval_tasks is None else _rows(eval_tasks, len(eval_tasks)),
        reward_funcs=[paracosm, *(others if isinstance(others, list) else [others])],
        **arguments,
    )
