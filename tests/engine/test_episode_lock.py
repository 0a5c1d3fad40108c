"""Threads that share an episode take turns, and external tools that call back never hang it."""

import json
import pickle
import threading
import time
from concurrent.futures import Future

import pytest

import paracosm
from paracosm.engine import episode_lock
from tests.support.tasks import BOXES

WORLD = """
external tool gate(n: int) -> int

tool bump(box: Box) -> int:
    "Adds one to a box's count."
    box.count = box.count + 1
    return box.count

intent stamp:
    given box: Box
    ask "Bump {box}."
    solve:
        bump(box)
    goal stamped: box.count == old(box.count) + 1
"""


def started(work, *arguments):
    """On a daemon thread, so that a deadlock fails a test and doesn't hang the suite."""
    future = Future()

    def run():
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def in_threads(*works):
    return [future.result(60) for future in [*map(started, works)]]


class Gate:
    """An external tool that runs what a test has set for its argument."""

    def __init__(self):
        self.hooks = {}

    def __reduce__(self):
        return Gate, ()

    def __call__(self, n):
        self.hooks.get(n, int)()
        return n


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("turns") / "gated.world"
    path.write_text(BOXES + WORLD)
    gate = Gate()
    world = paracosm.load(path, externals={"gate": gate})
    return paracosm.generate(world, 1, kinds="action", hops=0, size=10, workers=1), gate


@pytest.fixture
def task(dataset):
    yield dataset[0][0]
    assert not episode_lock.holders and not episode_lock.waiting


@pytest.fixture
def on_gate(dataset):
    """Gives arguments of `gate` that run a hook in the middle of the call. Replies are recorded, so each is new."""
    _, gate = dataset

    def arguments(hook):
        gate.hooks[number := len(gate.hooks)] = hook
        return {"n": number}

    return arguments


@pytest.fixture
def box(task):
    return {"box": task.universe.query("first(Box)")}


def bumps(episode):
    return episode.query("sum(b.count - old(b.count) for b in Box)")


def test_no_write_is_lost_among_calls_and_batches(task, box):
    episodes = [task.universe.start() for _ in range(3)]

    def singly():
        return [episode.call("bump", box).ok for _ in range(100) for episode in episodes]

    def batched(order):
        return lambda: [ok for _ in range(100) for ok in paracosm.call_many(order, ["bump"] * 3, [box] * 3).ok]

    assert all(map(all, in_threads(singly, singly, batched(episodes), batched(episodes[::-1]))))
    assert [*map(bumps, episodes)] == [400] * 3


USES = {
    "call": lambda episode: episode.call("ask_user", {"question": "Which?"}),
    "score": paracosm.TaskEpisode.score,
    "reset": paracosm.TaskEpisode.reset,
    "fork": paracosm.TaskEpisode.fork,
    "query": bumps,
    "changes": paracosm.TaskEpisode.changes,
    "state": paracosm.TaskEpisode.state,
    "finished": lambda episode: episode.finished,
    "pickle": pickle.dumps,
    "call_many": lambda episode: paracosm.call_many([episode.task.start(), episode], ["finish"] * 2, [{}] * 2),
    "score_many": lambda episode: paracosm.score_many([episode.task.start(), episode]),
}


@pytest.mark.parametrize("use", USES)
def test_every_use_waits_for_a_call_in_progress(task, on_gate, use):
    episode, other = task.start(), []

    def meanwhile():
        other.append(started(USES[use], episode))
        while not episode_lock.waiting:
            assert not other[0].done(), "it didn't wait"
            time.sleep(0.001)

    (result,) = in_threads(lambda: episode.call("gate", on_gate(meanwhile)))
    assert result.ok, result.text
    other[0].result(60)


def test_an_episode_may_stand_in_a_batch_many_times(task, box):
    one, other = task.universe.start(), task.universe.start()
    start = one.query("first(Box).count")
    results = paracosm.call_many([one, one, other] * 200, ["bump"] * 600, [box] * 600, workers=2)
    assert [json.loads(text) - start for text in results.text[:6]] == [1, 2, 1, 3, 4, 2]
    assert (bumps(one), bumps(other)) == (400, 200)
    assert paracosm.score_many([episode := task.start(), episode]) == [episode.score()] * 2


def test_an_external_tool_may_read_its_episode_but_not_change_it(task, on_gate, box):
    episode, seen = task.start(), []
    episode.call("bump", box)
    assert episode.call("gate", on_gate(lambda: seen.append(bumps(episode)))).ok and seen == [1]
    for hook in (episode.reset, lambda: episode.call("bump", box), lambda: paracosm.score_many([episode])):
        (result,) = in_threads(lambda hook=hook: episode.call("gate", on_gate(hook)))
        assert not result.ok and "waiting for its reply" in result.text
    assert bumps(episode) == 1


def test_of_two_external_tools_that_wait_for_each_other_one_is_refused(task, on_gate):
    one, other, both_inside = task.start(), task.start(), threading.Barrier(2, timeout=60)
    to_other = on_gate(lambda: (both_inside.wait(), other.changes()))
    to_one = on_gate(lambda: (both_inside.wait(), one.changes()))
    results = in_threads(lambda: one.call("gate", to_other), lambda: other.call("gate", to_one))
    assert sorted(result.ok for result in results) == [False, True]


def test_an_interrupted_call_frees_its_episode(task, on_gate):
    def interrupt():
        raise KeyboardInterrupt

    episode = task.start()
    with pytest.raises(KeyboardInterrupt):
        episode.call("gate", on_gate(interrupt))
    with pytest.raises(KeyboardInterrupt):
        paracosm.call_many([episode], ["gate"], [on_gate(interrupt)])
    assert episode.call("gate", on_gate(int)).ok


def test_threads_that_first_score_a_task_at_once_share_one_footprint():
    both_inside = threading.Barrier(2, timeout=60)

    class Owner:
        @episode_lock.shared_property
        def value(self):
            return [both_inside.wait()]

    owner = Owner()
    first, second = in_threads(lambda: owner.value, lambda: owner.value)
    assert first is second is owner.value
