"""`paracosm draft`, against a scripted endpoint on loopback."""

import json
import re
from pathlib import Path

import pytest

import paracosm
from paracosm.adapters.authoring.draft_loop import GUIDE
from paracosm.engine.files.checksum import WORLD_COMMENT, sealed
from tests.cli.test_cli import run  # noqa: F401
from tests.support.mock_endpoint import MockEndpoint, completion

GOOD = re.search(r"```world\n(.*?)```", GUIDE.read_text("utf-8"), re.S)[1]
MISSPELT = GOOD.replace("hire.due += days", "hire.dew += days")
FAILING = GOOD.replace("today + 15", "today + 16")
UNTESTED = GOOD[: GOOD.index("example ")]
IDLE = GOOD[: GOOD.index("intent ")] + GOOD[GOOD.index("example ") :]


def fenced(text):
    return completion(
        f"<think>```\n{'not this' * 999}\n```</think>I mended\n```\ndue\n```\nin\n```world\n{text}```\nDone."
    )


class Scripted(MockEndpoint):
    def answer(self, request):
        reply = self.tasks.pop(0)
        return fenced(reply) if isinstance(reply, str) else reply


@pytest.fixture
def draft(run):  # noqa: F811
    def command(replies, *options, status=0):
        """Gives what was printed, and what the model was asked in each round."""
        with Scripted(list(replies)) as endpoint:
            usual = ("--base-url", endpoint.url, "--model", "m", "--retries", 0, "--rounds", len(replies) or 1)
            printed = run("draft", "a bicycle hire", *usual, *options, status=status)
        assert {request["messages"][0]["content"] for request in endpoint.requests} <= {GUIDE.read_text("utf-8")}
        return printed.err, [request["messages"][1]["content"] for request in endpoint.requests]

    return command


def test_the_model_is_told_each_kind_of_problem_until_it_passes(draft):
    printed, asked = draft([MISSPELT, FAILING, IDLE, UNTESTED, GOOD, "never asked for"])
    assert len(asked) == 5 and all("a bicycle hire" in each for each in asked)
    assert MISSPELT in asked[1] and "did you mean `due`?" in asked[1]
    assert 'the example "only a running hire' in asked[2] and "hire.dew" not in asked[2]
    assert "there is no intent" in asked[3]
    assert "no goal or example notices a bug in `extend`" in asked[4]
    assert "round 5: the draft passes; caught 10 of 10 planted bugs" in printed
    assert Path("draft.world").read_text() == sealed(GOOD, WORLD_COMMENT)
    assert {task.kind for task in paracosm.generate("draft.world", 20)} == {"action", "question", "refusal"}


def test_the_best_draft_is_kept_when_the_budget_ends_or_the_endpoint_fails(draft):
    printed, _ = draft([FAILING, UNTESTED, MISSPELT], status=1)
    assert "no draft passed in 3 rounds" in printed and "notices a bug" in printed
    assert Path("draft.world").read_text() == sealed(UNTESTED, WORLD_COMMENT)
    printed, _ = draft([FAILING, (503, {})], "--overwrite", status=1)
    assert "the endpoint failed with HTTP 503" in printed and Path("draft.world").read_text() == sealed(
        FAILING, WORLD_COMMENT
    )


def test_how_many_bugs_must_be_caught_is_a_setting(draft):
    assert "notices a bug" in draft([UNTESTED], "--caught", 10)[0]


def test_a_warning_is_a_problem(draft):
    hidden = GOOD.replace("bike{code, daily}", "bike{code}")
    assert "no tool reveals Bike.daily" in draft([hidden], status=1)[0]


def test_a_reply_without_a_file_costs_a_round(draft):
    cut_off, chatty = completion(f"```world\n{GOOD[:200]}", finish_reason="length"), completion("Sure!")
    printed, asked = draft([cut_off, chatty, chatty], status=1)
    assert "was cut off" in asked[1] and "held no fenced block" in asked[2]
    assert "no reply held a file" in printed and not Path("draft.world").exists()


def test_a_draft_can_use_no_file_that_it_was_not_given(draft):
    Path("secrets.world").write_text("hunter2 is no declaration\n")
    names = ["secrets", "secret", f'"{Path("secrets").resolve()}"']
    _, asked = draft([*(f"use {name}\n" for name in names), GOOD])
    assert all("error: " in each and "hunter2" not in each and "`secrets`" not in each for each in asked[1:])


def test_an_imported_service_keeps_its_tools_and_gets_bodies(draft, run):  # noqa: F811
    Path("bikes.world").write_text(GOOD + "external tool weather(day: date) -> text\n")
    tools = [tool for tool in paracosm.load("bikes.world").tools if tool["name"] != "get_person"]
    Path("tools.json").write_text(json.dumps(tools))
    run("import", "tools.json", "--out", "api.world")
    imported, whole = Path("api.world").read_text(), Path("bikes.world").read_text()

    in_place = ("--from", "api.world", "--out", "api.world", "--overwrite")
    printed, asked = draft([GOOD, whole], *in_place, status=1)
    assert imported in asked[0] and "`extend` is external" in asked[0]
    assert "keep the tool `weather(day)`" in asked[1]
    assert "`weather` is external" in printed and Path("api.world").read_text() == imported

    draft([whole], *in_place, "--keep-external", "weather")
    assert Path("api.world").read_text() == sealed(whole, WORLD_COMMENT)


def test_a_service_that_does_not_compile_is_mended_with_the_files_that_it_uses(draft):
    Path("people.world").write_text("use town\n")
    Path("mine.world").write_text(MISSPELT.replace("use town", "use people"))
    assert "must be in its folder" in draft([], "--from", "mine.world", "--out", "far/new.world", status=1)[0]
    _, asked = draft([GOOD.replace("use town", "use people")], "--from", "mine.world")
    assert "did you mean `due`?" in asked[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "mine.world", "--overwrite"], "move or delete it"),
        (["--out", "new.txt"], "ends in .world"),
        (["--from", "none.world"], "can't read none.world"),
        (["--from", "mine.world", "--keep-external", "extnd"], "did you mean `extend`?"),
    ],
)
def test_a_wrong_option_is_refused_before_the_model_is_asked(draft, options, message):
    Path("mine.world").write_text(GOOD)
    printed, asked = draft([GOOD], *options, status=1)
    assert message in printed and asked == [] and Path("mine.world").read_text() == GOOD
