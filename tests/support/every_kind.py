"""A task of each kind, and with each sort of event, played right and wrong through the plain API."""

import re
from functools import cache
from typing import NamedTuple

import paracosm
from paracosm import Call
from tests.support import trajectories
from tests.support.paths import ROOT, TEST_WORLDS
from tests.support.trajectories import Trajectory
from tests.support.worlds import world_of

PLAIN = ["action", "question", "refusal", "workflow", "job", "conversation"]
EVENTS = ["race", "lost_reply", "silence", "user_tool"]
NAMES = PLAIN + EVENTS
_AUTHORED = """
entity Lamp:
    key code: id "L-{4}"
    is_approved: bool = False
    is_plugged_in: bool = False
    is_ordered: bool = False
    is_replaced: bool = False
    reminders: int = 0

data lamps:
    for _ in range(20):
        create Lamp()

tool get_lamp(lamp: Lamp):
    return lamp{is_approved, is_ordered, is_replaced, reminders}
tool order_lamp(lamp: Lamp):
    lamp.is_ordered = True
tool remind(lamp: Lamp):
    lamp.reminders += 1
tool replace_lamp(lamp: Lamp):
    lamp.is_replaced = True

intent chase:
    given lamp: Lamp
    given deadline = now + days(draw.int(2, 5))
    secret answers: bool
    event silence manager_answers:
        when answers
        after hours(30)
        do:
            lamp.is_approved = True
            return "The manager has answered about {lamp}."
    ask "Order {lamp} once it is approved. If it isn't by {deadline}, send one reminder then instead."
    solve:
        wait(deadline)
        if lamp.is_approved:
            order_lamp(lamp)
        else:
            remind(lamp)
    goal right: lamp.is_ordered == answers
    goal chased: lamp.reminders == (0 if answers else 1)

intent dark:
    given lamp: Lamp
    secret is_dead: bool
    event user_tool replugs "plug the cable in again":
        cues "cable" | "plug"
        do:
            lamp.is_plugged_in = True
            return "It is still dark." if is_dead else "It works now."
    ask "{lamp} is dark. Get it working, and replace it only if it is dead."
    solve:
        if "still" in say("Please plug the cable in again."):
            replace_lamp(lamp)
    goal fixed: lamp.is_plugged_in and lamp.is_replaced == is_dead
"""


class Case(NamedTuple):
    dataset: paracosm.Dataset
    index: int
    task: paracosm.Task
    right: Trajectory
    wrong: Trajectory


@cache
def _eventful():
    """One dataset has every sort, so one server can play them all."""
    world = world_of((TEST_WORLDS / "studios.world").read_text("utf-8") + _AUTHORED)
    return paracosm.generate(world, 24, kinds="action", events=1, hops=0, size=20, workers=1)


def _dataset_of(name):
    if name in EVENTS:
        return _eventful()
    return {"job": trajectories.jobs, "conversation": trajectories.conversations}.get(name, trajectories.varied)()


@cache
def case(name):
    """The wrong play is a rival, or else it finishes at once."""
    dataset = _dataset_of(name)
    at, task = next(pair for pair in enumerate(dataset) if name in [pair[1].kind, *(e.kind for e in pair[1].events)])
    calls = task.rivals[0].calls if task.rivals else [Call("finish", {})]
    both = trajectories.play(task, task.solution), trajectories.play(task, calls)
    assert [each.reward for each in both] == [1, 0]
    return Case(dataset, at, task, *both)


def example_in(page, opening):
    """The block of a guide that starts with these words."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / "docs/guides" / page).read_text("utf-8"), re.S | re.M)
    (found,) = [block for block in blocks if block.startswith(opening)]
    return found
