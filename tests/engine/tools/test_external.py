"""Tools that Python answers, alone and inside tasks."""

import socket
import urllib.request

import pytest

import paracosm
from paracosm.engine.tools.external import Outage
from paracosm.generators.dataset import verification
from tests.support.tasks import BOXES, calls_of, having, result, score

WORLD = """
external tool calculate(expression: text) -> text
external tool postage(weight: int) -> int

intent stamp:
    given box: Box
    ask "Set the count of {box} to its postage."
    solve:
        set_count(box, postage(get_box(box).weight))
    goal stamped: box.count == 100 * box.weight

intent multiply:
    given box: Box
    ask "What is 17 times the weight of {box}?"
    solve:
        calculate("17 * {get_box(box).weight}")
    answer 17 * box.weight
"""


def postage(weight):
    return 100 * weight


@pytest.fixture
def path(tmp_path):
    (tmp_path / "post.world").write_text(BOXES + WORLD)
    return tmp_path / "post.world"


def start(path, **externals):
    return paracosm.load(path, externals=externals).populate(size=0).start()


def test_a_reply_is_recorded(path):
    replies = iter([7, 8])
    episode = start(path, postage=lambda weight: next(replies))
    assert [result(episode, "postage", weight=weight) for weight in (1, 2, 1)] == [7, 8, 7]


@pytest.mark.parametrize(
    ("externals", "message"),
    [
        ({}, "Nothing answers"),
        ({"postage": lambda weight: 1 // 0}, "zero"),
        ({"postage": lambda weight: "x"}, "whole number"),
    ],
)
def test_a_missing_failing_or_mistyped_answer_refuses_the_call(path, externals, message):
    reply = start(path, **externals).call("postage", {"weight": 1})
    assert not reply.ok and message in reply.text


def test_a_callable_that_cant_reach_its_service_is_an_outage_and_no_refusal(path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url, opener = (
            f"http://127.0.0.1:{unheard.getsockname()[1]}",
            urllib.request.build_opener(urllib.request.ProxyHandler({})),
        )
        with pytest.raises(Outage, match="postage can't be answered"):
            start(path, postage=lambda weight: opener.open(url)).call("postage", {"weight": 1})


def test_an_error_that_the_caller_is_handling_is_no_outage(path):
    try:
        raise TimeoutError
    except TimeoutError:
        assert not start(path, postage=lambda weight: 1 // 0).call("postage", {"weight": 1}).ok


def test_an_undeclared_external_is_an_error(path):
    with pytest.raises(paracosm.ParacosmError, match="did you mean `postage`"):
        start(path, postge=postage)


def test_calculate_is_exact(path):
    episode = start(path)
    expected = {"0.1 + 0.2": "0.30", "(2 + 3) * -4": "-20.00", "2 / 3": "0.67", "1.005": "1.01", "007 - 7": "0.00"}
    assert {each: result(episode, "calculate", expression=each) for each in expected} == expected


def test_calculate_takes_only_arithmetic(path):
    episode = start(path)
    for expression in [
        "abs(1)",
        "9**9**9",
        "1 / 0",
        "",
        "1 +",
        "()",
        "...",
        "1(2)",
        "(" * 240 + "1" + ")" * 240,
        "1" * 501,
    ]:
        reply = episode.call("calculate", {"expression": expression})
        assert not reply.ok and len(reply.text) < 200, expression


def test_tasks_that_use_an_external_are_made_verified_and_scored(path, tmp_path):
    paracosm.generate(paracosm.load(path, externals={"postage": postage}), 10, out=tmp_path / "out", kinds="action")
    dataset = paracosm.open_dataset(tmp_path / "out", externals={"postage": postage})
    assert list(verification.verify(dataset)) == [(10, [])]
    assert {score(task, calls_of(task)).reward for task in having(dataset, "stamp")} == {1}


def test_a_dataset_opened_without_its_external_never_pays_wrongly(path, tmp_path):
    paracosm.generate(paracosm.load(path, externals={"postage": postage}), 3, out=tmp_path / "out", kinds="action")
    with pytest.raises(paracosm.ParacosmError, match="postage"):
        paracosm.open_dataset(tmp_path / "out")[0].start().score()


def test_a_solution_may_use_calculate(path):
    dataset = paracosm.generate(paracosm.load(path, externals={"postage": postage}), 40, kinds="question", hops=0)
    for task in having(dataset, "multiply"):
        reply = result(task.start(), "calculate", **dict(calls_of(task))["calculate"])
        assert score(task, [], answer=reply).reward == 1
