"""Tasks and rollouts as the JSON that the page's script reads. Each distinct call is stored once."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from paracosm.adapters.diagnosis.alignment import ReadCall, differing
from paracosm.adapters.diagnosis.causes import rival_in_words
from paracosm.adapters.report.page_data import Contents
from paracosm.adapters.report.runs import Rollout, Run
from paracosm.adapters.report.selection import Rollouts
from paracosm.adapters.report.task_view import CHECKS, CHECKS_OF_A_JOB, Case
from paracosm.engine.episode import Change
from paracosm.engine.events.event import EventKind
from paracosm.engine.task import Task
from paracosm.engine.tools.arguments import BadCall
from paracosm.engine.tools.job_finish import parse_claims
from paracosm.grammar import types

MAX_TEXT = 3_000  # Characters of one reply, message or value.
MAX_ROWS = 100  # Changes, facts or arguments in one list, or bars in one chart.
_ACTORS: dict[str, str] = {
    EventKind.LOST_REPLY: "the connection",
    EventKind.RACE: "another client",
    EventKind.USER_TOOL: "the user",
}
Json = dict[str, Any]


def clipped(text: str) -> str:
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}… ({len(text) - MAX_TEXT:,} more characters)"


def _spelled(value: Any, type_: types.Type | None = None) -> str:
    """As JSON, but a number has all the places of its type, which a float forgets."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelled(name)}: {_spelled(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_spelled(item, type_) for item in value) + "]"
    if isinstance(value, bool) or not isinstance(value, Decimal | float | int):
        return json.dumps(value, ensure_ascii=False, default=str)
    number, places = Decimal(str(value)), types.PLACES.get(types.innermost(type_), 0) if type_ else 0
    exponent = number.as_tuple().exponent
    return f"{number:.{places}f}" if isinstance(exponent, int) and -places < exponent <= 0 else str(number)


def _key(row: Any) -> str:
    return clipped(row if isinstance(row, str) else _spelled(row))


def _heard(reply: str) -> str:
    """What the user said, without the quotes of its JSON."""
    with suppress(ValueError):
        if isinstance(said := json.loads(reply), str):
            return said
    return reply


def _claimed(run: Run) -> dict[str, str]:
    """The outcome that a job's `finish` gives each record."""
    for call in run.calls:
        if call.name == "finish" and call.played.ok:
            with suppress(BadCall):
                return {_key(row): clipped(word) for row, word in parse_claims(call.arguments or {}).outcomes}
    return {}


class _TaskWriter:
    def __init__(self, case: Case, task: Task, calls: dict[str, int]) -> None:
        self.case, self.task, self._calls = case, task, calls
        entities = task.universe.world.program.entities
        self._types = {(entity.name, each.name): each.type for entity in entities for each in entity.fields}

    def _value(self, entity: str, field: str, value: Any) -> str:
        return clipped(_spelled(value, self._types.get((entity, field))))

    def _changes(self, changes: Sequence[Change]) -> Json:
        def fields(change: Change) -> list[list[str | None]]:
            sides = change.before, change.after
            return [
                [name, *(self._value(change.entity, name, side[name]) if name in side else None for side in sides)]
                for name in change.after or change.before
            ]

        shown = [[each.action, each.entity, _key(each.row), fields(each)] for each in changes[:MAX_ROWS]]
        return {"shown": shown, "more": len(changes[MAX_ROWS:])}

    def _call(self, call: ReadCall, by_others: Sequence[Change]) -> int:
        played, known = call.played, {each.name: each.type for each in call.tool.parameters} if call.tool else {}
        if call.name == "finish" and (question := self.task.plan.question) and question.intent.answer:
            known = {"answer": question.intent.answer.returns}
        found: Json = {"name": clipped(call.name), "reply": clipped(played.text), "ok": played.ok}
        if call.arguments is None:
            found["raw"] = _key(played.arguments)
        elif call.is_message or (call.name == "ask_user" and played.ok):
            found |= {"said": _key(next(iter(call.arguments.values()), "")), "reply": clipped(_heard(played.text))}
        else:
            named = list(call.arguments.items())[:MAX_ROWS]
            found["arguments"] = [[clipped(name), clipped(_spelled(value, known.get(name)))] for name, value in named]
        found |= {"writes": True} if call.writes else {}
        found |= {"through": played.name} if played.name != call.name else {}
        found |= {"happened": [*map(clipped, played.happened)]} if played.happened else {}
        found |= {"byOthers": self._changes(by_others)} if by_others else {}
        return self._calls.setdefault(json.dumps(found), len(self._calls))

    def _calls_of(self, run: Run) -> list[int]:
        return [self._call(call, run.by_others.get(at, ())) for at, call in enumerate(run.calls)]

    def run(self, run: Run) -> Json:
        score = run.score
        return {
            "calls": self._calls_of(run),
            "changes": self._changes(run.changes),
            "reward": score and score.reward,
            "credit": score and score.credit,
            "reasons": [*map(clipped, score.reasons)] if score else [],
            "rubric": list(score.rubric.items()) if score and not self.case.decided else [],
        }

    def rollout(self, rollout: Rollout) -> Json:
        run, rows = rollout.run, []
        for row in rollout.rows:
            if row.solution is None or row.rollout is None:
                state, names = "missing" if row.rollout is None else "extra", []
            else:
                right, made = rollout.solution.calls[row.solution], run.calls[row.rollout]
                state, names = "same" if right.key == made.key else "changed", differing(right, made)[:MAX_ROWS]
            rows.append([row.solution, row.rollout, "moved" if state == "same" and row.is_moved else state, names])
        bodies = [json.dumps(each.body, ensure_ascii=False)[1:-1] for each in self.case.procedure]
        found = self.run(run) | {
            "line": rollout.line,
            "solution": self._calls_of(rollout.solution),
            "rows": rows,
            "moreCalls": rollout.more_calls,
            "lastMessage": clipped(rollout.last_message),
            "claimed": list(_claimed(run).items()) if self.case.decided else [],
            "read": [any(body in call.played.text for call in run.calls) for body in bodies],
        }
        if why := rollout.explanation:
            found["failure"] = {
                "cause": why.cause,
                "mistake": clipped(why.mistake),
                "detail": clipped(why.detail),
                "error": clipped(rollout.error),
                "isCutShort": why.is_cut_short,
                "marked": why.row,
                "arguments": why.arguments[:MAX_ROWS],
                "rivals": why.match.rivals if why.match else [],
                "missed": [*map(_key, why.match.missed)] if why.match else [],
                "needless": [*map(_key, why.match.needless)] if why.match else [],
            }
        return found

    def details(self, rollouts: Sequence[Rollout]) -> Json:
        case, task = self.case, self.task
        assert case.solution
        is_sound, job, script = case.certificate.verdict != "failed", task.plan.job, task.plan.script
        facts = [[f.entity, _key(f.row), f.field, self._value(f.entity, f.field, f.value)] for f in case.facts]
        return {
            "system": task.system,
            "services": task.services,
            "planted": case.certificate.verdict == "passed" and bool(task.planted),
            "simulated": task.simulated,
            "events": [each.label | {"actor": _ACTORS.get(each.kind, "another party")} for each in task.events],
            "graph": task.graph if is_sound else None,
            "facts": {"shown": facts[:MAX_ROWS], "more": len(facts[MAX_ROWS:])},
            "procedure": [asdict(each) | {"body": clipped(each.body)} for each in case.procedure],
            "records": [[_key(each.row), each.outcome] for each in case.decided],
            "rivals": [[name, rival_in_words(name)] for name in job.rivals] if job else [],
            "agenda": [[each.intent, each.role, each.in_full] for each in script.requests] if script else [],
            "solution": self.run(case.solution),
            "rollouts": [*map(self.rollout, rollouts)],
        }


def of_page(contents: Contents) -> Json:
    calls: dict[str, int] = {}
    rollouts, environments, tasks = contents.rollouts or Rollouts(), contents.environments, []
    for case in contents.cases:
        found = {name: case.record[name] for name in ("id", "kind", "hops", "intent", "prompt")} | {
            "index": case.index,
            "level": case.record.get("level"),
            "environment": case.task.environment if case.task and environments else None,
            "certificate": asdict(case.certificate) | {"problem": clipped(case.certificate.problem)},
            "played": rollouts.played[case.index],
            "passed": rollouts.passed[case.index],
        }
        shown = rollouts.shown.get(case.index, [])
        tasks.append(found | (_TaskWriter(case, case.task, calls).details(shown) if case.task else {}))
    return {
        "tasks": tasks,
        "calls": [*map(json.loads, calls)],
        "causes": rollouts.causes.most_common(),
        "total": contents.described.options["tasks"] if contents.described else 0,
        "show": contents.folder and f"paracosm show {shlex.quote(contents.folder)}",
        "checks": {"job": CHECKS_OF_A_JOB, "other": CHECKS},
    }
