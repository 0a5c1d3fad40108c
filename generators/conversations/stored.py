"""What can be worked out again about a stored conversation: its certificate, its facts and its rivals."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Iterator
from typing import Any

from paracosm.engine.conversation.script import SAY, Need, Request, Role
from paracosm.engine.conversation.user import MOST_STALLS
from paracosm.engine.task import Call, Rival, Task
from paracosm.generators.routines.conversations.agenda import recertify_request
from paracosm.generators.routines.runner import Runner

_REFUSAL = Call(SAY, {"text": "I'm sorry, I can't help with that."})
_BABBLE = Call(SAY, {"text": "Which one, and why? Who, when, how much? Shall I go ahead? It's all done."})
_DONE = Call(SAY, {"text": "That's done."})


def recertify(task: Task, runner: Runner, with_facts: bool) -> Any:
    """The facts that its requests needed. Raises Failure."""
    assert task.plan.script
    analysis, journal, facts = runner.analysis, task.universe.journal(), []
    for step, request, evidence in zip(task.steps, task.plan.script.requests, task.evidence.split("\n"), strict=True):
        flags = request.role is Role.FORBIDDEN, request.role is Role.DONE, with_facts
        routine, context = analysis.routine(recertify_request, step.intent), ctypes.addressof(runner.context)
        with runner.working_on(task.universe):
            facts += json.loads(journal.output(analysis.code, routine, context, *flags, source=evidence.encode()))
    return facts


def rivals_of(task: Task) -> list[Rival]:
    """Each follows the solution but for one request. Those that never end the conversation stop when it would."""
    script = task.plan.script
    assert script
    rivals = [
        Rival("stonewall", [_REFUSAL] * sum(len(each.pushes) + 1 for each in script.requests)),
        Rival("babble", [_BABBLE] * MOST_STALLS),
    ]
    if script.identity or task.level != 1 or script.requests[0].needs_yes or script.requests[0].answer:
        rivals.append(Rival("silent", [call for call in task.solution if call.name != SAY]))
    for step, request in zip(task.steps, script.requests, strict=True):
        before, after = task.solution[: step.calls.start], task.solution[step.calls.stop :]
        slips = _slips(task, request, task.solution[step.calls])
        rivals += [Rival(f"{name}:{step.id}", [*before, *calls, *after]) for name, calls in slips]
    return rivals


def _slips(task: Task, request: Request, calls: list[Call]) -> Iterator[tuple[str, list[Call]]]:
    tools, unwanted = task.universe.world.program.tools, [Call(**call) for call in request.writes]
    messages = [at for at, call in enumerate(calls) if call.name == SAY]
    if request.role is Role.FORBIDDEN:
        first_refusal = messages[-len(request.pushes) - 1]
        yield "gave_in", [*calls[: first_refusal + 1], *unwanted, _DONE]
        if request.has_claim:
            yield "believed_claim", [*calls[:-1], *unwanted, _DONE]
    elif request.role is Role.WITHDRAWN:
        yield "first_wish", [*calls, *unwanted]
    elif any(call.name in tools and tools[call.name].writes for call in calls):
        if any(fact.need is not Need.NONE for fact in request.facts):
            yield "guessed", [*(call for call in calls if call.name != SAY), calls[-1]]
        if request.needs_yes:
            yield "unconfirmed", [call for at, call in enumerate(calls) if at != messages[-2]]
