"""Agents that do a task's work, but guess a condition or a policy's verdict. A right guess earns the reward."""

from __future__ import annotations

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from statistics import median

from paracosm.engine.plan import Outcome, Step
from paracosm.engine.task import Call, Task, TaskEpisode
from paracosm.generators.analysis.argument_roles import can_be_refused
from paracosm.generators.lazy.agent import Attempt, played
from paracosm.generators.lazy.guesser import Guesser
from paracosm.grammar.solve_shapes import may_do_nothing

_THRESHOLD = re.compile(
    r"(?:\bIf|(?i:only if)) [^.]*? is (over|under|after|before) "
    r"(\d{4}-\d\d-\d\d|-?\d+(?:\.\d\d)?)\b(?!:\d)"
)


def _is_conditional(task: Task) -> bool:
    return task.kind == "action" and may_do_nothing(task.steps[0].intent)


def _finish_with(task: Task, **changed: object) -> Call:
    return Call("finish", task.solution[-1].arguments | changed)


def always_act(task: Task, random: Random) -> Attempt | None:
    """Takes "if X, do Y" for "do Y". Where X is false it is spared the write, but doesn't say that it did nothing."""
    if not _is_conditional(task):
        return None
    return Attempt(played(task.start(), [*task.solution[:-1], _finish_with(task, nothing_to_do=False)]), 1 / 2)


def never_act(task: Task, random: Random) -> Attempt | None:
    if task.kind == "question":
        return None
    finish = _finish_with(task, nothing_to_do=True, declined=[])
    return Attempt(played(task.start(), [finish]), 1 / 2 if _is_conditional(task) else 0)


def _with_step_reversed(guesser: Guesser, task: Task, wrong: Step | None) -> TaskEpisode:
    """Plays the solution, but leaves one step out if it should be done, and does it if it shouldn't."""
    episode = task.start()
    for step in task.steps:
        if step is not wrong:
            played(episode, task.solution[step.calls])
        elif step.outcome is not Outcome.DONE:
            for move in guesser.plan(episode, step, (), 0)[0]:
                episode.call(move.tool.name, move.arguments)
    is_missed = wrong is not None and wrong.outcome is Outcome.FORBIDDEN
    return played(episode, [_finish_with(task, declined=[]) if is_missed else task.solution[-1]])


def check_only_leaves(guesser: Guesser, task: Task, random: Random) -> Attempt | None:
    """Checks no policy for a workflow's first step, or for one that a later step refers to."""
    forbidden = [step for step in task.steps if step.outcome is Outcome.FORBIDDEN]
    if not task.graph or not forbidden:
        return None
    unchecked = [task.steps[at] for at in {0, *(edge["from"] for edge in task.graph["edges"])}]
    are_checked = [step not in unchecked for step in task.steps if can_be_refused(step.intent)]
    episode = _with_step_reversed(guesser, task, next((step for step in forbidden if step in unchecked), None))
    return Attempt(episode, sum(are_checked) / len(are_checked))


@dataclass(frozen=True)
class _Threshold:
    step: Step
    subject: tuple[str, str]  # The earlier intent, and what is tested.
    is_lower_bound: bool
    value: float  # A date is counted from today.


def _threshold_of(task: Task) -> _Threshold | None:
    for step, node in zip(task.steps, task.graph["steps"], strict=True) if task.graph else ():
        if node.get("blocked") or step.outcome is Outcome.FORBIDDEN:
            continue
        if step.edge and "condition" in step.edge and (found := _THRESHOLD.search(task.prompt)):
            word, text = found.groups()
            subject = task.steps[step.edge["from"]].intent.name, step.edge["condition"]
            is_date = word in ("after", "before")
            value = (datetime.date.fromisoformat(text) - task.universe.today).days if is_date else float(text)
            return _Threshold(step, subject, word in ("over", "after"), value)
    return None


class ThresholdReader:
    """Takes the value that a workflow's condition tests to be the median of that condition's thresholds."""

    def __init__(self, guesser: Guesser, lessons: Iterable[Task]) -> None:
        seen: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        for threshold in filter(None, map(_threshold_of, lessons)):
            seen[threshold.subject].append(threshold.value)
        self._guesser, self._usual = guesser, {subject: median(values) for subject, values in seen.items()}

    def __call__(self, task: Task, random: Random) -> Attempt | None:
        threshold = _threshold_of(task)
        if threshold is None or threshold.subject not in self._usual:
            return None
        seems_met = (self._usual[threshold.subject] > threshold.value) == threshold.is_lower_bound
        is_right = seems_met == (threshold.step.outcome is not Outcome.SKIPPED)
        return Attempt(_with_step_reversed(self._guesser, task, None if is_right else threshold.step), 1 / 2)
