"""Printing. Text from worlds and agents is never read as markup, and can't steer the terminal."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from paracosm.grammar.diagnostics import ParacosmError, WorldError

if TYPE_CHECKING:
    from paracosm.engine.episode import Change
    from paracosm.engine.scoring.rubric import Score
    from paracosm.engine.task import Task

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str | None = None, stderr: bool = False) -> None:
    console(stderr).print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text), style=style)


def report(error: ParacosmError) -> None:
    say(str(error) if isinstance(error, WorldError) else f"error: {error}", stderr=True)


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Without the line of Python that gave it."""
    say(f"warning: {message}", "yellow", stderr=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def compact(value: Any) -> str:
    """A key that is a number comes as a Decimal."""
    return json.dumps(value, ensure_ascii=False, default=lambda exact: json.loads(str(exact)))


@contextmanager
def progress(verb: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and in a log a line for each tenth."""
    if sys.stderr.isatty():
        with Progress(
            verb, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), console=console(True), transient=True
        ) as bar:
            task = bar.add_task(verb, total=total)
            yield lambda count: bar.advance(task, count)
        return
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if 10 * done // total > 10 * (done - count) // total:
            say(f"{verb} {done:,}/{total:,}", stderr=True)

    yield advance


def show_request(task: Task, index: int) -> None:
    about = f"level {task.level}, " if task.level else f"{counted(task.hops, 'hop')}, intent "
    say(f"Task {index} ({task.id}): {task.kind}, {about}{task.intent}", "bold")
    for title, text in (("System", task.system), ("User", task.prompt)):
        say(f"\n{title}", "bold")
        say(text)


def named(row: Any) -> str:
    """A record's key."""
    return row if isinstance(row, str) else compact(row)


def show_outcome(changes: list[Change], score: Score) -> None:
    say("\nChanges", "bold")
    for change in changes:
        fields = [
            f"{name} {compact(change.before[name])} -> {compact(now)}"
            for name, now in change.after.items()
            if change.before
        ]
        details = ", ".join(fields) or compact(change.after or change.before)
        say(f"{change.action} {change.entity} {change.row}: {details}")
    if not changes:
        say("none")
    say(f"\nReward: {score.reward:g}", "bold green" if score.reward else "bold red")
    if len(score.rubric) > 1:
        say(f"Credit: {score.credit:.2g} ({sum(score.rubric.values())} of {len(score.rubric)} criteria)")
    for reason in score.reasons:
        say(f"- {reason}")
