"""Races: just as the agent takes the best of several things, someone else tries to take it too.

That someone calls the same tool, for another row or as another user, until the request's own `solve` chooses otherwise.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from paracosm.engine import setups
from paracosm.engine.episode import Episode
from paracosm.engine.events.event import EventKind
from paracosm.engine.events.mishap import BRANCHES, Mishap, Outrun
from paracosm.engine.plan import Outcome, Step, table_of
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.scoring.value_bounds import makes_a_choice
from paracosm.engine.setup_json import DamagedSetup
from paracosm.engine.task import Call, Task
from paracosm.engine.vm.episode_memory import UNLIMITED
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.provenance import recertify
from paracosm.generators.events.certificate import certified
from paracosm.generators.events.supplies import Attached
from paracosm.generators.rng import QuickRng, Rng
from paracosm.generators.routines import replanning
from paracosm.generators.routines.runner import Runner
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Job, Tool
from paracosm.grammar.types import Entity

_MESSAGES = (
    "Conflict (409): someone else was changing the same records, so this call was not carried out. What you looked up"
    " earlier may or may not still hold.",
    "{tool} clashed with another user's request, and changed nothing. Check how things stand before you try again.",
    "Someone else's call reached the {service} service at the same moment, and yours was turned away. Theirs may or may"
    " not have gone through.",
)
_MOST_ROWS = 200  # That are tried in the place of one argument.
_MOST_CALLS = 6  # Of the other party, as when a flight has several seats left.
_local = threading.local()


def may_suit(source: Intent | Job) -> bool:
    """A job's records are decided by their values at the start, so it has no races."""
    return isinstance(source, Intent) and argument_roles.writes(source) and makes_a_choice(source)


def attach(task: Task, rng: Rng) -> Attached | None:
    tools, solution = task.universe.world.program.tools, task.solution
    for step in rng.shuffled(step for step in task.steps if step.outcome is Outcome.DONE and may_suit(step.intent)):
        writes = [at for at in range(len(solution))[step.calls] if _writes(task, solution[at])]
        if step.takes_a_yield or len(writes) != 1:
            continue
        tool = tools[solution[writes[0]].name]
        if sum(call.name == tool.name for call in solution) > 1:
            continue
        message = rng.one(_MESSAGES).format(tool=tool.name, service=tool.service)
        mishap = Mishap(EventKind.RACE, step.id, tool.name, 1, message, writes[0], solution[writes[0] :])
        for outrun in _ways_to_lose(task, step, mishap, QuickRng(str(rng.below(2**62)))):
            if (whole := _completed(task, step, replace(mishap, outrun=outrun))) and (
                found := certified(task, whole, rng)
            ):
                return found
    return None


def _writes(task: Task, call: Call) -> bool:
    tool = task.universe.world.program.tools.get(call.name)
    return bool(tool and tool.writes)


def _runner(task: Task) -> Runner:
    analysis = analysis_of(task.universe.world)
    if getattr(_local, "runner", None) is None or _local.runner.analysis is not analysis:
        _local.runner = Runner(analysis, {})
    runner: Runner = _local.runner
    return runner


def _ways_to_lose(task: Task, step: Step, mishap: Mishap, rng: Rng) -> Iterator[Outrun]:
    write, tool = mishap.rest[0], task.universe.world.program.tools[mishap.tool]
    uncapped = replace(task, max_calls=UNLIMITED, max_refusals=UNLIMITED)
    for attempts in _attempts(task, tool, write, rng):
        episode, made = uncapped.start(), list[Call]()
        for user, call in attempts:
            if user is not None:
                episode.set_user(user)
            if not episode.call(call.name, call.arguments).ok:
                continue
            made.append(call)
            if not (planned := _replanned(task, step, tool, episode)) or len(made) > _MOST_CALLS:
                break
            setup, givens, next_best = planned
            if next_best != write:
                yield Outrun(made, setup, givens, [next_best, *mishap.rest[1:]])
                break


def _attempts(task: Task, tool: Tool, write: Call, rng: Rng) -> Iterator[list[tuple[Any, Call]]]:
    """The same call with each other row in the place of one argument, and then as each other user."""
    universe, code = task.universe, task.universe.world.code

    def keys(entity: Entity) -> list[Any]:
        found = json.loads(universe.journal().output(code, routine_for(code, replanning.write_keys, entity)))
        return [
            found[at] for at in dict.fromkeys(rng.below(len(found)) for _ in range(min(3 * len(found), _MOST_ROWS)))
        ]

    # Under the agent's own title, the other party's row might pass for the agent's.
    texts = {each.name for each in tool.parameters if each.type == types.TEXT}
    arguments = {name: "Reserved" if name in texts and value else value for name, value in write.arguments.items()}
    for parameter in tool.parameters:
        if isinstance(parameter.type, Entity):
            others = (key for key in keys(parameter.type) if key != write.arguments.get(parameter.name))
            yield [(None, Call(tool.name, arguments | {parameter.name: key})) for key in others]
    if len(users := universe.world.program.users) == 1 and tool.subject is None:
        own = task.start().query("user")
        yield [(key, Call(tool.name, arguments)) for key in keys(users[0]) if key != own]


def _replanned(task: Task, step: Step, tool: Tool, episode: Episode) -> tuple[str, str, Call] | None:
    """With what the episode has written as a setup: that, the task's givens, and the write that `solve` then makes."""
    world, runner = task.universe.world, _runner(task)
    planted = {table_of(world.layout.owners_by_name[name]) for name in json.loads(task.universe.setup or "{}")}
    entities = tuple(sorted({*setups.written_by(tool.function), *planted}, key=lambda entity: entity.name))
    try:
        writer = routine_for(world.code, replanning.write_as_setup, entities)
        setup = episode.fork()._journal.output(world.code, writer).decode()
        routine, source = runner.analysis.routine(replanning.replan, step.intent), f"{task.users} {step.givens}"
        own, calls = runner.run(task.universe.with_setup(setup), routine, source=source.encode()).decode().split("\n")
    except (Failure, DamagedSetup):
        return None
    writes = [call for call in (Call(**each) for each in json.loads(calls)) if _writes(task, call)]
    if [call.name for call in writes] != [tool.name]:
        return None
    return setup, "\n".join(own if each is step else each.givens for each in task.steps), writes[0]


def _completed(task: Task, step: Step, mishap: Mishap) -> Mishap | None:
    """With the look-ups to make again. The task that is left once the race is lost must pass every check itself."""
    assert mishap.outrun
    after = mishap.after_losing(task)
    try:
        hops, solution, _ = recertify(after, _runner(task))
    except Failure:
        return None
    if hops != task.hops or solution[:-1] != after.solution[:-1]:
        return None
    # An agent may work out another step's answer before the race, and needn't suspect that it has changed.
    if solution[-1] != task.solution[-1] and task.plan.question is not step:
        return None
    ours, theirs, again = task.start(), after.start(), []
    for position, call in enumerate(task.solution[: mishap.position]):
        if ours.call(call.name, call.arguments) != theirs.call(call.name, call.arguments):
            if _writes(task, call):
                return None
            again += [call] * (position >= (step.calls.start or 0))
    outrun = replace(mishap.outrun, rest=solution[mishap.position :])
    return replace(mishap, outrun=outrun, look_ups=dict.fromkeys(BRANCHES[mishap.kind], again)) if again else None
