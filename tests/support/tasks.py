"""What the tests of tasks share."""

import json
from textwrap import dedent

from paracosm.generators.dataset import verification
from paracosm.grammar.loader import SHIPPED
from tests.support.paths import TEST_WORLDS
from tests.support.worlds import world_of

BOXES = (TEST_WORLDS / "boxes.world").read_text()


def boxes(more):
    """The small world of boxes, with more declarations."""
    return world_of(BOXES + "\n" + dedent(more))


def harbour_text(old, new):
    text = (SHIPPED / "harbour.world").read_text()
    assert old in text
    return text.replace(old, new)


def having(dataset, intent, kind=None, hops=None, most=8):
    found = [t for t in dataset if t.intent == intent and kind in (None, t.kind) and hops in (None, t.hops)]
    assert found, f"no {kind or 'task'} of {intent}"
    return found[:most]


def calls_of(task):
    """The solution without its `finish`."""
    return [(call.name, dict(call.arguments)) for call in task.solution[:-1]]


def sent(task, tool):
    """The arguments of the solution's last call of a tool."""
    return dict([call for call in task.solution if call.name == tool][-1].arguments)


def result(episode, tool, **arguments):
    reply = episode.call(tool, arguments)
    assert reply.ok, reply.text
    return json.loads(reply.text)


def score(task, calls, **finish):
    """The score for these calls, which must all go through."""
    episode = task.start()
    for name, arguments in [*calls, ("finish", finish)]:
        reply = episode.call(name, arguments)
        assert reply.ok, reply.text
    return episode.score()


def fares(more):
    """The small world of ferry tickets, with more declarations."""
    return world_of((TEST_WORLDS / "fares.world").read_text() + "\n" + dedent(more))


def faults_in(dataset):
    return [fault for _, faults in verification.verify(dataset) for fault in faults]
