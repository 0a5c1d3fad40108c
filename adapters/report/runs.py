"""A solution or a rollout as the page shows it: its calls, what happened meanwhile, and where it went wrong."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from paracosm.adapters.diagnosis.alignment import Comparison, ReadCall, Row, line_up, read_call
from paracosm.adapters.diagnosis.causes import Explanation, explain
from paracosm.adapters.evaluation.replay import Attempt, Played, played
from paracosm.engine.episode import Change
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Task
from paracosm.grammar.diagnostics import ParacosmError

MAX_CALLS = 1_000  # Of one rollout.


@dataclass(frozen=True)
class Run:
    calls: list[ReadCall]
    changes: list[Change]
    score: Score | None  # None if the task can't be scored.
    by_others: dict[int, list[Change]]  # What events changed, by the position of the call that they came with.


@dataclass
class Rollout:
    run: Run
    solution: Run  # Staged as the rollout was.
    rows: list[Row]
    line: int
    more_calls: int
    error: str  # The server's.
    last_message: str  # If no tool and no user got it.
    explanation: Explanation | None  # If it failed.


def _by_others(task: Task, calls: list[Played]) -> dict[int, list[Change]]:
    """Nobody else acts but in an event's own tools, `wait` and `say`."""
    episode, found = task.start(), {}
    for at, call in enumerate(calls if task.event_tools else ()):
        before = episode.changes() if call.name in (*task.event_tools, "ask_user") else None
        episode.call(call.name, call.arguments)
        if before is not None and (new := [each for each in episode.changes() if each not in before]):
            found[at] = [_since(before, each) for each in new]
    return found


def _since(earlier: list[Change], change: Change) -> Change:
    """A change is from the start, so it may hold what the agent had done to the same row."""
    for done in earlier:
        if (done.entity, done.row) == (change.entity, change.row) and change.action != "deleted":
            was = change.before | done.after
            after = {name: value for name, value in change.after.items() if value != was.get(name)}
            return Change("updated", change.entity, change.row, {name: was.get(name) for name in after}, after)
    return change


def _run(task: Task, calls: list[Played], changes: list[Change], score: Score | None) -> Run:
    return Run([read_call(task, call) for call in calls], changes, score, _by_others(task, calls))


def solved(task: Task) -> Run:
    episode, score = task.start(), None
    calls = [played(episode, call.name, call.arguments) for call in task.solution]
    with suppress(ParacosmError):  # The certificate says why.
        score = episode.score()
    return _run(task, calls, episode.changes(), score)


def rollout_of(attempt: Attempt, solution: Run) -> Rollout:
    run = _run(attempt.task, attempt.calls[:MAX_CALLS], attempt.changes, attempt.score)
    rows, more = line_up(solution.calls, run.calls), len(attempt.calls[MAX_CALLS:])
    was_heard = attempt.task.plan.script and attempt.ending not in ("tokens", "malformed")
    last_message = "" if was_heard else attempt.last_message
    comparison = Comparison(attempt.task, solution.calls, run.calls, rows, attempt.episode.truncated)
    why = None if attempt.score.reward == 1 else explain(attempt, comparison)
    return Rollout(run, solution, rows, attempt.line, more, attempt.error, last_message, why)
