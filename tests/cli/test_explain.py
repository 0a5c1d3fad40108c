"""`paracosm explain`."""

import json

from tests.cli.test_cli import run, tables  # noqa: F401 (fixtures)
from tests.support.tasks import harbour_text


def test_it_shows_shares_values_and_a_dropped_draw(run):  # noqa: F811
    printed = run("explain", "harbour", "call_off").out
    assert "action tasks of 0 hops: 160 of" in printed and "refusal tasks" in printed and "drawn  kept" in printed
    assert "dropped: the policy `notice` forbids cancel_stay(" in printed


def test_it_takes_tables_and_prints_json(run, tables):  # noqa: F811
    found = json.loads(run("explain", "harbour", "call_off", "--data", tables, "--hops", 1, "--all", "--json").out)
    actions = found["samples"][0]
    assert actions["draws"] == actions["survivors"] + sum(each["draws"] for each in actions["dropped"])
    assert actions["title"] == "action tasks of 1 hop" and all(each["example"]["notes"] for each in actions["dropped"])


def test_it_fails_as_check_does(run, tmp_path):  # noqa: F811
    (tmp_path / "a.world").write_text(harbour_text("given stay: Stay where", "given stay: Stay where False and"))
    error = run("explain", "a.world", "call_off", status=1).err
    assert "`call_off` never gives a task" in error and error in run("check", "a.world", status=1).err


def test_it_suggests_a_name(run):  # noqa: F811
    assert "did you mean `call_off`?" in run("explain", "harbour", "calloff", status=1).err
