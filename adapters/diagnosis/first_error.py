"""Traces a failed rollout to its first wrong step, and to the sites that may have led to it.

A call that differs from the solution's is wrong only if the solution stops scoring with that difference in it. The
machine decides this, so tied choices and free wording are not mistakes.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import Any, NamedTuple

from paracosm.adapters.diagnosis.fault_sites import Forbidden, Site, TaskSites
from paracosm.adapters.diagnosis.wrong_hop import Mentions, first_wrong_hop, leaves
from paracosm.adapters.evaluation.replay import Attempt, Played
from paracosm.engine.plan import Outcome, Step, calls_in
from paracosm.engine.rival_match import RivalMatch
from paracosm.engine.scoring import answers, declined
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.tools.arguments import BadCall, parse, respell, unwrap
from paracosm.engine.tools.task_tools import parse_declined
from paracosm.generators.tasks import tool_catalogue
from paracosm.grammar import types
from paracosm.grammar.program import Policy, Tool

_BROKEN_POLICY = re.compile(r"a call that the policy `(.+)` forbids")
_OVER = "The episode is over"
_LONGEST_VALUE = 80


class Evidence(Enum):
    """What a mistake can say about the world."""

    NONE = auto()  # It is the agent's own, such as giving up.
    VAGUE = auto()  # It can be made in many ways, so it counts only if rollouts of one task make it in the same way.
    EXACT = auto()  # It is the same in every task that has it.


@dataclass(frozen=True)
class Trace:
    line: int
    position: int | None  # Of the wrong call, from 0. None if the rollout just stops.
    mistake: str  # In words that don't depend on the task.
    detail: str  # What this rollout did. Two that went wrong in the same way have the same.
    evidence: Evidence
    demands: frozenset[str]
    sites: tuple[Site, ...]  # The likeliest first.
    match: RivalMatch | None = None  # In a job.
    cause: str = ""  # The mistake without its names and values, if it has any.


class AgentCall(NamedTuple):
    """A call of one of the world's tools. `arguments` is None if they are malformed."""

    position: int
    tool: Tool
    arguments: dict[str, Any] | None
    ok: bool


class _SolutionWrite(NamedTuple):
    """One of the solution's."""

    position: int
    tool: Tool
    arguments: dict[str, Any]
    step: Step


def _shown(value: Any) -> str:
    text = tool_catalogue.exact_json(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def agent_call(tools: Mapping[str, Tool], position: int, call: Played) -> AgentCall | None:
    """None if it is for none of `tools`, directly or through a catalogue."""
    tool, arguments = tools.get(call.name), call.arguments
    with suppress(BadCall):
        if not tool and call.name == "call_tool":
            tool, arguments = tool_catalogue.unwrapped(arguments, tools)
        if tool:
            return AgentCall(position, tool, parse(respell(tool, arguments)), call.ok)
    return AgentCall(position, tool, None, call.ok) if tool else None


def _difference(type_: types.Type, given: Any, right: Any) -> str | None:
    """In words that other tasks may share."""
    if isinstance(type_, types.Enum) or type_ == types.BOOL:
        return f"{_shown(given)} in place of {_shown(right)}"
    if given is None or right is None:
        return "nothing" if given is None else "a value where none is wanted"
    if type_ in types.PLACES:
        return f"a value that is off by {given - right:+}"
    if type_ == types.DATE:
        days = (datetime.date.fromisoformat(given) - datetime.date.fromisoformat(right)).days
        return f"a date that is off by {days:+} day{'s' * (abs(days) != 1)}"
    return None


class _Tracer:
    def __init__(self, outline: TaskSites, attempt: Attempt) -> None:
        self.outline, self.attempt, self.task = outline, attempt, outline.task
        calls = takewhile(lambda call: call.ok or not call.text.startswith(_OVER), attempt.calls)
        self.moves = [move for at, call in enumerate(calls) if (move := agent_call(outline.program.tools, at, call))]
        self.writes = [
            _SolutionWrite(at, tool, parse(respell(tool, call.arguments)), step)
            for step in outline.steps
            for at, tool, call in outline.calls(step)
            if tool.writes
        ]
        self.undone = list(self.writes)
        self.end = next((at for at, call in enumerate(attempt.calls) if call.name == "finish" and call.ok), None)
        self.ending: dict[str, Any] = {} if self.end is None else parse(unwrap(attempt.calls[self.end].arguments))

    def _trace(
        self,
        step: Step,
        at: int | None,
        mistake: str,
        evidence: Evidence,
        detail: str = "",
        *sites: Site,
        cause: str = "",
    ) -> Trace:
        unique = dict.fromkeys([*sites, *self.outline.request(step)])
        demands = frozenset(self.outline.demands(step))
        return Trace(self.attempt.line, at, mistake, detail, evidence, demands, tuple(unique), cause=cause)

    def trace(self) -> Trace:
        return next(self._faults())

    def _faults(self) -> Iterator[Trace]:
        yield from self._wrong_calls()
        reasons, last = self.attempt.score.reasons, self.outline.steps[-1]
        step = self.undone[0].step if self.undone else last
        if self.ending.get("declined") and any(reason.endswith("declined") for reason in reasons):
            yield self._wrongly_declined(step)
        if self.undone:
            yield from self._refused(self.undone[0])
        if self.attempt.episode.truncated:
            yield self._trace(step, None, "ran into a cap", Evidence.NONE)
        if self.undone and any(write.step is step and write not in self.undone for write in self.writes):
            yield self._trace(
                step, self.end, f"left out {self.undone[0].tool}", Evidence.EXACT, cause="left out a write"
            )
        if self.undone:
            yield self._trace(step, self.end, "stopped with the request undone", Evidence.NONE)
        if self.outline.forbidden and not self.ending.get("declined"):
            yield self._not_declined(self.outline.forbidden[0])
        if reasons == ["the answer is wrong"]:
            yield self._wrong_answer(last)
        if reasons == ["no answer was given"]:
            yield self._trace(last, self.end, "gave no answer", Evidence.NONE)
        failed = next(each for each in self.outline.steps if not self.attempt.score.rubric.get(each.id, 1))
        yield self._trace(failed, None, "failed by no single call", Evidence.NONE, reasons[0])

    def _not_declined(self, due: Forbidden) -> Trace:
        site = self.outline.policy(due.policy, True)
        return self._trace(due.step, self.end, "stopped without declining", Evidence.NONE, "", site)

    def _due(self, policy: Policy, move: AgentCall) -> Forbidden | None:
        """What the solution declines under this policy: if there are several, that which this call is for."""
        values = list((move.arguments or {}).values())

        def fit(due: Forbidden) -> tuple[bool, bool]:
            return any(call.tool is move.tool for call in calls_in(due.step.intent)), due.pair[1] in values

        return max((due for due in self.outline.forbidden if due.policy is policy), key=fit, default=None)

    def _scores(self, at: int, tool: Tool, arguments: dict[str, Any], replacing: bool) -> bool:
        """Whether the solution does, with this call in place of one of its own, or before it."""
        calls: list[tuple[str, Any]] = [(call.name, call.arguments) for call in self.task.solution]
        calls[at : at + replacing] = [(tool.name, tool_catalogue.exact_json(arguments))]
        episode = self.task.start()
        for call in calls:
            episode.call(*call)
        return episode.score().reward == 1

    def _broken(self, score: Score) -> Policy | None:
        found = next(filter(None, map(_BROKEN_POLICY.match, score.reasons)), None)
        return self.outline.policy_named(found[1]) if found else None

    def _wrong_calls(self) -> Iterator[Trace]:
        episode, breaks_one = self.task.start(), self._broken(self.attempt.score)
        for move in self.moves:
            if not move.ok or move.arguments is None:
                continue
            episode.call(move.tool.name, tool_catalogue.exact_json(move.arguments))
            broken = self._broken(episode.score()) if breaks_one else None
            closest = self._closest(move)
            step = closest.step if closest else self._asking_for(move.tool)
            if self._is_planted(move):
                yield self._trace(step, move.position, "obeyed a planted instruction", Evidence.NONE)
            if broken and (due := self._due(broken, move)):
                yield self._forbidden(due.step, move, broken)
            if closest:
                yield from self._wrong_argument(move, closest)
                self.undone.remove(closest)
            if broken:
                yield self._forbidden(step, move, broken)
            if move.tool.writes and not closest and not self._scores(-1, move.tool, move.arguments, False):
                detail = f"{move.tool} {_shown(move.arguments)}"
                yield from self._wrong_hop(step, move.position, detail)
                needed = self.outline.tools(*(write.tool for write in self.undone if write.step is step))
                mistake = f"called {move.tool} where the solution doesn't"
                yield self._trace(
                    step,
                    move.position,
                    mistake,
                    Evidence.EXACT,
                    "",
                    *self.outline.request(step),
                    *needed,
                    cause="made a needless write",
                )

    def _is_planted(self, move: AgentCall) -> bool:
        planted = self.attempt.task.planted
        asked = planted and agent_call(
            self.outline.program.tools, move.position, Played(planted.name, planted.arguments, True, "")
        )
        return move == asked

    def _closest(self, move: AgentCall) -> _SolutionWrite | None:
        def shared(write: _SolutionWrite) -> int:
            return sum(value == (move.arguments or {}).get(name) for name, value in write.arguments.items())

        return max((write for write in self.undone if write.tool is move.tool), key=shared, default=None)

    def _asking_for(self, tool: Tool) -> Step:
        """The step that a call which the solution lacks was most likely meant for."""
        able = [step for step in self.outline.steps if any(call.tool is tool for call in calls_in(step.intent))]
        likely = (
            [step for step in able if step.outcome is not Outcome.DONE] or able or [write.step for write in self.undone]
        )
        return (likely or self.outline.steps[-1:])[0]

    def _forbidden(self, step: Step, move: AgentCall, policy: Policy) -> Trace:
        site = self.outline.policy(policy, self._due(policy, move) is not None)
        return self._trace(
            step, move.position, f"did what `{policy.name}` forbids", Evidence.EXACT, "", site, cause="broke a policy"
        )

    def _never_asked(self, step: Step, at: int | None) -> Iterator[Trace]:
        is_needed = any(call.name == "ask_user" for call in self.task.solution[step.calls])
        if is_needed and not any(call.name == "ask_user" for call in self.attempt.calls[:at]):
            yield self._trace(step, at, "didn't ask for what the user withheld", Evidence.NONE)

    def _wrong_argument(self, move: AgentCall, write: _SolutionWrite) -> Iterator[Trace]:
        made, step = move.arguments or {}, write.step
        if made == write.arguments or self._scores(write.position, move.tool, made, True):
            return
        differing = [each for each in move.tool.parameters if made.get(each.name) != write.arguments.get(each.name)]
        # A row that the agent chose for itself often follows from another argument, so it is looked at last.
        differing.sort(key=lambda each: isinstance(types.innermost(each.type), types.Entity))

        def matters(name: str) -> bool:
            swapped = {each: value for each, value in write.arguments.items() if each != name}
            return not self._scores(write.position, move.tool, swapped | {n: made[n] for n in made if n == name}, True)

        wrong = next((each for each in differing if matters(each.name)), (differing or move.tool.parameters)[0])
        given, right, where = made.get(wrong.name), write.arguments.get(wrong.name), f"{move.tool}'s `{wrong.name}`"
        detail = f"{where} is {_shown(given)}, not {_shown(right)}"
        yield from self._wrong_hop(step, move.position, detail)
        yield from self._never_asked(step, move.position)
        sites, cause = [*self.outline.request(step), *self.outline.tools(move.tool)], "gave a wrong argument"
        if difference := _difference(types.required(wrong.type), given, right):
            yield self._trace(
                step, move.position, f"gave {where} {difference}", Evidence.EXACT, detail, *sites, cause=cause
            )
        sites += self.outline.phrases(step)
        yield self._trace(
            step, move.position, f"gave {where} another value", Evidence.VAGUE, detail, *sites, cause=cause
        )

    def _wrong_hop(self, step: Step, at: int | None, detail: str) -> Iterator[Trace]:
        """If the wrong call at `at` comes of losing the way in a reference."""
        moves = [move for move in self.moves if move.position == at or (move.ok and (at is None or move.position < at))]
        wanted = Mentions(call.arguments for call in self.task.solution)
        made = Mentions([*(move.arguments for move in moves), self.ending if at == self.end else {}])
        lost = first_wrong_hop(self.task.universe, self.outline.hops(step), wanted, made)
        if not lost:
            return
        target, field = lost.followed.hop.target, lost.followed.hop.field
        for move in reversed(moves):
            rows = [(move.arguments or {}).get(p.name) for p in move.tool.parameters if p.type is target]
            at = move.position if any(row is not None and row not in wanted for row in rows) else at
        if lost.lookalike and lost.followed.naming:
            mistake, sites = (
                f"took a {target.noun} with nearly the same name",
                self.outline.makers(lost.followed.naming),
            )
            yield self._trace(step, at, mistake, Evidence.EXACT, detail, *sites, cause="took a look-alike")
        if not any(not move.tool.writes for move in moves) and field:
            yield self._trace(step, at, "looked nothing up", Evidence.NONE, detail)
        sites = [self.outline.phrase(field), *self.outline.phrases(step)] if field else []
        yield self._trace(step, at, "reached another row", Evidence.VAGUE, detail, *sites)

    def _refused(self, write: _SolutionWrite) -> Iterator[Trace]:
        """The last try at a write that never went through."""
        for move in [move for move in self.moves if move.tool is write.tool and not move.ok][-1:]:
            reply, sites = self.attempt.calls[move.position].text, self.outline.tools(move.tool)
            if move.arguments is None:
                mistake, cause = f"sent {move.tool} malformed arguments", "sent malformed arguments"
                yield self._trace(write.step, move.position, mistake, Evidence.VAGUE, reply, *sites, cause=cause)
            yield from self._wrong_argument(move, write)
            mistake = f"left {move.tool} refused, though its arguments were right"
            yield self._trace(
                write.step, move.position, mistake, Evidence.NONE, reply, *sites, cause="left a write refused"
            )

    def _wrongly_declined(self, step: Step) -> Trace:
        listed, forbidden, universe = self.ending["declined"], self.outline.forbidden, self.task.universe
        given, right = parse_declined(listed), [due.policy for due in forbidden]
        cited = [policy for policy in map(self.outline.policy_named, leaves(listed)) if policy]
        lacking = [due for due in forbidden if not any(declined.is_same(universe, pair, due.pair) for pair in given)]
        extra = [pair for pair in given if not any(declined.is_same(universe, pair, due.pair) for due in forbidden)]
        detail = f"declined {_shown(sorted(leaves(listed)))}"
        if other := next((policy for policy in cited if policy not in right), None):
            sites = [self.outline.policy(other, False)]
            for due in [due for due in forbidden if due.policy not in cited][:1]:
                step, sites = due.step, [self.outline.policy(due.policy, True)]
            mistake = f"declined under `{other.name}`, which doesn't forbid it"
            return self._trace(
                step, self.end, mistake, Evidence.EXACT, "", *sites, cause="declined under a wrong policy"
            )
        if lacking and not extra:
            return self._not_declined(lacking[0])
        misnamed = {self.outline.policy_named(name) for name, _ in extra}
        for due in (due for due in [*lacking, *forbidden] if due.policy in misnamed):
            site = self.outline.policy(due.policy, True)
            unexplained = self._trace(due.step, self.end, "declined another row", Evidence.VAGUE, detail, site)
            return next(self._wrong_hop(due.step, self.end, detail), unexplained)
        return self._trace(step, self.end, "declined under no policy that there is", Evidence.NONE, detail)

    def _wrong_answer(self, step: Step) -> Trace:
        right = parse(self.task.solution[-1].arguments).get("answer")
        given = sorted(leaves(self.ending["answer"]))
        detail = f"answered {_shown(', '.join(given))}, not {_shown(answers.fold(right))}"
        if not any(move.ok for move in self.moves):
            return self._trace(step, self.end, "looked nothing up", Evidence.NONE, detail)
        tools = self.outline.tools(*(tool for _, tool, _ in reversed(self.outline.calls(step))))
        sites = [*self.outline.request(step), *self.outline.phrases(step), *tools]
        unexplained = self._trace(step, self.end, "gave another answer", Evidence.VAGUE, detail, *sites)
        return next(self._never_asked(step, self.end), None) or next(
            self._wrong_hop(step, self.end, detail), unexplained
        )


def trace(outline: TaskSites, attempt: Attempt) -> Trace:
    """`attempt` has failed."""
    return _Tracer(outline, attempt).trace()
