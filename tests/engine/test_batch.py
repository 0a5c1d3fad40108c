"""A batch gives what single calls would, and episodes survive pickling and forks."""

import json
import os
import pickle
import random
import signal
import sys

import pytest

import paracosm
from paracosm.engine import batch
from paracosm.engine.address_space import reserve
from tests.support.worlds import world_of

PAD = """
entity Line:
    key number: int
    words: text

article Page:
    "{self} has {len(Line)} lines."

entity Page:
    key title: text

external tool calculate(expression: text) -> text

tool write(count: int, words: text):
    for _ in range(count):
        create Line(number=len(Line), words=words)
    return len(Line)

tool refuse(words: text):
    require False else "No: {words}"

tool divide(by: int):
    return 1 // by

data pages:
    create Page(title=invent.word())
"""
ODD_CALLS = [
    ("write", {"count": 1, "words": "a\0b é😀"}),
    ("write", {"count": 300, "words": "growth " * 20}),
    ("write", '{"count": 1, "words": "raw\0"}'),
    ("write", {"count": 1, "words": "x" * 200_000}),
    ("write", {"count": 1, "words": "\ud800"}),
    ("write", {"count": 1.0, "words": "respelled"}),
    ("write", b'{"count": 1, "words": "bytes"}'),
    ("write", {"count": object()}),
    ("write", "{"),
    ("write", ""),
    ("write", None),
    ("refuse", {"words": "a\0b"}),
    ("refuse", {"words": "é" * 999}),
    ("divide", {"by": 0}),
    ("calculate", {"expression": "6 * 7"}),
    ("calculate", {"expression": "6 *"}),
    ("search", {"query": "lines"}),
    ("search", {"query": "lines", "k": 0}),
    ("ask_user", {"question": "Which?"}),
    ("finish", {"answer": 3}),
    ("finish", {"declined": 3}),
    ("unheard", {}),
    (None, {}),
    (["write"], {}),
]


@pytest.fixture(scope="module")
def pad():
    return world_of(PAD)


@pytest.fixture(scope="module")
def tasks(harbour, office):
    return [*harbour[::6], *office[::40]]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(batch, "_LARGEST_CHUNK", 4)


def step_both(batched, single, calls, workers=1):
    results = paracosm.call_many(batched, *zip(*calls, strict=True), workers=workers)
    assert list(results) == [episode.call(*call) for episode, call in zip(single, calls, strict=True)]


def solve(episodes, workers):
    for step in range(max(len(episode.task.solution) for episode in episodes)):
        live = [episode for episode in episodes if not episode.finished]
        calls = [episode.task.solution[step] for episode in live]
        paracosm.call_many(live, [call.name for call in calls], [call.arguments for call in calls], workers)
    return [score.reward for score in paracosm.score_many(episodes, workers)]


@pytest.mark.parametrize("at", range(len(ODD_CALLS)))
def test_an_odd_call_among_plain_ones(pad, at):
    universes = [pad.populate(seed) for seed in range(3)]
    batched, single = ([universe.start() for universe in universes] for _ in range(2))
    plain = ("write", '{"count": 1, "words": "plain"}')
    for _ in range(2):  # A tool's first call takes another path.
        step_both(batched, single, [plain, ODD_CALLS[at], plain])
    step_both(batched, single, [("search", {"query": "lines"})] * 3)
    assert [each.changes() for each in batched] == [each.changes() for each in single]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("noise", [0, 0.3, 0.9])
def test_mixed_tasks_and_worlds(tasks, pad, small_chunks, workers, noise):
    chance, universe = random.Random(1), pad.populate()
    batched, single = ([task.start() for task in tasks] + [universe.start() for _ in range(9)] for _ in range(2))
    plans = [[(call.name, call.arguments) for call in task.solution] for task in tasks] + [[]] * 9
    odd = [call for call in ODD_CALLS if len(repr(call)) < 9999 and call[1] != {"answer": 3}]
    for _ in range(45):
        calls = [
            plan.pop(0) if plan and chance.random() >= noise else chance.choice(odd + plan[:-1] * 4) for plan in plans
        ]
        step_both(batched, single, [(n, json.dumps(a) if n == "finish" else a) for n, a in calls], workers)
    scores = paracosm.score_many(batched[: len(tasks)], workers)
    assert scores == [episode.score() for episode in single[: len(tasks)]]
    assert [each.changes() for each in batched] == [each.changes() for each in single]
    assert noise or all(score.reward == 1 for score in scores)
    assert noise < 0.9 or any(episode.truncated for episode in batched[: len(tasks)])


def test_malformed_and_empty_batches(tasks):
    episode = tasks[0].start()
    with pytest.raises(paracosm.ParacosmError, match="2 names"):
        paracosm.call_many([episode], ["finish"] * 2, [{}])
    assert not episode.finished and len(paracosm.call_many([], [], [])) == 0 and paracosm.score_many([]) == []


def test_episodes_tasks_and_datasets_pickle(harbour, tasks):
    episodes = [task.start() for task in tasks]
    for episode in episodes:
        for call in episode.task.solution[:-1]:
            assert episode.call(call.name, call.arguments).ok
    copies = pickle.loads(pickle.dumps(episodes))
    for copy in copies:
        assert copy.call("finish", copy.task.solution[-1].arguments).ok
    assert not any(episode.finished for episode in episodes)
    assert {score.reward for score in paracosm.score_many(pickle.loads(pickle.dumps(copies)))} == {1}
    assert set(solve([task.start() for task in pickle.loads(pickle.dumps(tasks))], 1)) == {1}
    assert [task.prompt for task in pickle.loads(pickle.dumps(harbour))] == [task.prompt for task in harbour]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system can't fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_episodes_survive_a_fork_after_threads_have_run(tasks, pad, small_chunks):
    assert set(solve([task.start() for task in tasks], 2)) == {1}
    episodes, writer = [task.start() for task in tasks], pad.populate().start()
    assert writer.call("write", {"count": 2, "words": "before"}).ok
    if not (child := os.fork()):
        status = 1
        try:
            signal.alarm(60)  # A deadlock must fail the test, not hang it.
            writer.call("write", {"count": 1, "words": "after"})
            found = writer.call("search", {"query": "lines"}).text
            status = int(set(solve(episodes, 2)) != {1} or "3 lines" not in found)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert len(writer.changes()) == 2 and not any(episode.finished for episode in episodes)
    assert set(solve(episodes, 2)) == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux refuses such a fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_process_can_fork_though_its_worlds_reserve_more_memory_than_there_is():
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    reserved = [reserve(2**30) for _ in range(2 * memory // 2**30 + 20)]
    if not (child := os.fork()):
        os._exit(reserved[-1][0][0])
    assert os.waitpid(child, 0)[1] == 0


def test_a_batch_of_the_wrong_things_is_named(harbour):
    task = harbour[0]
    for episodes in ([task], [task.universe.start()], (each for each in [task.start()])):
        with pytest.raises(paracosm.ParacosmError, match="a batch is a list of TaskEpisode"):
            paracosm.score_many(episodes)
    with pytest.raises(paracosm.ParacosmError, match="a list of names"):
        paracosm.call_many([task.start()], "finish", [{}])
