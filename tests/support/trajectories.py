"""One seeded task, played right and wrong through the plain API. Every adapter must give exactly the same."""

import json
from dataclasses import dataclass
from functools import cache

import paracosm
from paracosm import Call
from tests.support.paths import ROOT, TEST_WORLDS

NAMES = ["right", "wrong"]


@dataclass(frozen=True)
class Trajectory:
    """`observations` and `oks` have an item for each call. The last call is `finish`."""

    calls: list[Call]
    observations: list[str]
    oks: list[bool]
    reward: float
    credit: float


@cache
def dataset():
    """Its folder, `dataset().path`, lasts as long as this process."""
    return paracosm.generate("harbour", 60, seed=1, hops="1-2", workers=1)


@cache
def varied():
    """Tasks of every kind, with tools that differ from task to task, and calls that fail the first time."""
    staging = {"distractors": 0, "failures": 0.3, "planted": 0.5}
    kinds = "action,question,refusal,workflow"
    tasks = paracosm.generate(["harbour", "mail"], 12, seed=1, kinds=kinds, workers=1, **staging)
    assert len({task.kind for task in tasks}) == 4 and len({len(task.tools) for task in tasks}) > 1
    return tasks


@cache
def questions():
    """About articles, with dates, decimals and lists among the answers."""
    return paracosm.generate("almanac", 150, seed=2, universes=1, hops="1-2", workers=1)


@cache
def sealed():
    """Tasks that need the external tool `seal`, which a Python callable answered."""
    source = ROOT / "tests/released/format-1/simulated/world/stamping.world"
    return paracosm.generate(paracosm.load(source, externals={"seal": lambda parcel: parcel[::-1]}), 3, workers=1)


@cache
def index():
    """A booking, which has look-ups, `ask_user` and a write that makes a row. It isn't task 0, the usual default."""
    wanted = {"ask_user", "book_stay"}
    return next(at for at, each in enumerate(dataset()) if at and wanted <= {call.name for call in each.solution})


def task():
    return dataset()[index()]


def partly_answered():
    """A question's index, a `finish` whose list has one item too many, and the F1 that it earns."""
    at, question = next(
        (at, each) for at, each in enumerate(dataset()) if isinstance(each.solution[-1].arguments.get("answer"), list)
    )
    finish, episode = Call("finish", {"answer": [*question.solution[-1].arguments["answer"], "Zed"]}), question.start()
    episode.call(finish.name, finish.arguments)
    assert episode.score().reward == 0 < episode.score(f1=True).reward < 1
    return at, finish, episode.score(f1=True).reward


def play(task, calls):
    episode = task.start()
    results = [episode.call(call.name, call.arguments) for call in calls]
    score = episode.score()
    return Trajectory(calls, [each.text for each in results], [each.ok for each in results], score.reward, score.credit)


@cache
def trajectory(name):
    """The wrong one fits the tools' schemas, but asks for a ship that doesn't exist and books a night too many."""
    calls = list(task().solution)
    if name == "wrong":
        *before, booking, finish = calls
        longer = Call("book_stay", booking.arguments | {"nights": booking.arguments["nights"] + 1})
        calls = [Call("get_ship", {"ship": "SH-0"}), *before, longer, finish]
    played = play(task(), calls)
    assert (played.reward, played.oks.count(False)) == {"right": (1, 0), "wrong": (0, 1)}[name], played
    return played


@cache
def jobs():
    """A job of each level, among tasks of other kinds."""
    kinds = "job=5,action=1,refusal=1,question=1"
    return paracosm.generate(
        TEST_WORLDS / "laundry.world", 8, size=30, kinds=kinds, hops=0, questions="intent", workers=1
    )


@cache
def conversations():
    """Two conversations, and an action."""
    kinds = "conversation=2,action=1"
    return paracosm.generate("harbour", 3, kinds=kinds, level=3, hops=0, seed=1, workers=1)


@cache
def eventful():
    """Each task has a race or a lost reply."""
    return paracosm.generate(TEST_WORLDS / "studios.world", 40, kinds="action", events=1, size=20, workers=1)


@cache
def event_trajectories(branch):
    """The index of a task of this branch, its solution, and its first rival."""
    at, task = next((at, each) for at, each in enumerate(eventful()) if each.events[0].branch == branch)
    both = play(task, task.solution), play(task, task.rivals[0].calls)
    assert [each.reward for each in both] == [1, 0]
    return at, *both


def conversation_index():
    return next(at for at, each in enumerate(conversations()) if each.kind == "conversation")


def heard(task, calls):
    """The role and the text of each reply, where messages are plain."""
    pairs = zip(calls, play(task, calls).observations, strict=True)
    return [("user", json.loads(text)) if call.name == "say" else ("tool", text) for call, text in pairs]


def job_index(level):
    return next(at for at, each in enumerate(jobs()) if each.level == level)


@cache
def job_trajectories(level):
    """The job, its solution, and a rival that earns some credit."""
    job = jobs()[job_index(level)]
    rival = max((play(job, each.calls) for each in job.rivals), key=lambda each: each.credit)
    assert rival.reward == 0 < rival.credit < 1
    return job, play(job, job.solution), rival
