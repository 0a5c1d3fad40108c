"""Lost replies: a write times out, and may or may not have gone through."""

from __future__ import annotations

from dataclasses import replace

from paracosm.engine.events.event import EventKind
from paracosm.engine.events.mishap import APPLIED, DROPPED, Mishap
from paracosm.engine.plan import writes_of
from paracosm.engine.task import Call, Task
from paracosm.engine.vm.episode_memory import UNLIMITED
from paracosm.generators.events.certificate import certified
from paracosm.generators.events.supplies import Attached
from paracosm.generators.events.telling_look_ups import Doubt, telling_look_ups
from paracosm.generators.rng import Rng
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent, Job

_MESSAGES = (
    "{tool} timed out, and no reply came back. It may or may not have been carried out.",
    "Gateway timeout (504): the {service} service didn't answer in time, so the outcome of this call is unknown.",
    "The connection dropped after the request was sent. It isn't known whether {tool} took effect.",
    "No response from the {service} service after 30 seconds. The call may have been processed.",
    "The reply to {tool} was lost on the way, so there is no telling from here whether it went through.",
)


def may_suit(source: Intent | Job) -> bool:
    """Whether it adds a row or an item, which alone an agent can look for without knowing how things stood before."""
    written = (
        part for intent in (source.intents if isinstance(source, Job) else [source]) for part in writes_of(intent)
    )
    return any(not isinstance(part, Field) or isinstance(types.required(part.type), types.List) for part in written)


def attach(task: Task, rng: Rng) -> Attached | None:
    tools, solution = task.universe.world.program.tools, task.solution
    names = [call.name for call in solution if call.name in tools and tools[call.name].writes]
    for name in rng.shuffled(dict.fromkeys(names)):
        # An agent may make these calls in another order, so it must be able to check on any of them.
        if not (checks := _checks_on(task, name)):
            continue
        occurrence = rng.below(len(checks))
        position, (applied, dropped) = [*checks.items()][occurrence]
        step = next(step.id for step in task.steps if position in range(len(solution))[step.calls])
        message = rng.one(_MESSAGES).format(tool=name, service=tools[name].service)
        look_ups = {APPLIED: applied, DROPPED: dropped}
        mishap = Mishap(
            EventKind.LOST_REPLY, step, name, occurrence + 1, message, position, solution[position:], look_ups
        )
        if found := certified(task, mishap, rng):
            return found
    return None


def _checks_on(task: Task, name: str) -> dict[int, tuple[list[Call], list[Call]]]:
    """For each call of the tool, by its place in the solution, the look-ups in each branch. Empty if any has none."""
    episode, told, found = replace(task, max_calls=UNLIMITED).start(), [task.system, task.certified_prompt], {}
    for position, call in enumerate(task.solution[:-1]):
        before = episode.fork() if call.name == name else None
        result = episode.call(call.name, call.arguments)
        if before:
            is_last = task.solution[position + 1 :] == [Call("finish", {})]
            doubt = Doubt(task.solution[: position + 1], "\n".join(told), episode.fork(), before)
            if not (look_ups := telling_look_ups(doubt, "" if is_last else result.text)):
                return {}
            found[position] = look_ups
        told.append(result.text)
    return found
