"""The commands, on a dataset whose tasks have events."""

import json
from dataclasses import asdict
from pathlib import Path

from tests.cli.test_cli import run  # noqa: F401
from tests.cli.test_jobs import rows_of
from tests.support.paths import TEST_WORLDS
from tests.support.reports import tasks_of
from tests.support.trajectories import event_trajectories

# ruff: noqa: F811


def save_rollout(index, trajectory):
    Path("rollouts.jsonl").write_text(json.dumps({"index": index, "calls": [*map(asdict, trajectory.calls)]}))


def test_generate_counts_the_events_and_verify_passes_them(run):
    arguments = TEST_WORLDS / "studios.world", "--kinds", "action", "--tasks", 8, "--events", 0.5, "--out", "run"
    assert "Events: 2 lost_reply, 2 race" in run("generate", *arguments).out
    assert "All 8 tasks pass" in run("verify", "run").out


def test_show_says_what_happened_after_the_call_that_it_befell(run, eventful):
    index, right, _ = event_trajectories("taken")
    printed = run("show", eventful.path, index).out
    assert f"{right.observations[right.oks.index(False)]}\nEvent: Someone else got there first, with hire" in printed
    assert printed.count("Event: ") == 1
    shown = json.loads(run("show", eventful.path, index, "--json").out)
    assert shown["events"] == [{"kind": "race", "branch": "taken", "step": "hire_cheapest"}]


def test_play_tells_the_branch_only_at_the_end(run, eventful):
    index, _, wrong = event_trajectories("applied")
    lines = "".join(f"{call.name} {json.dumps(call.arguments)}\n" for call in wrong.calls)
    during, _, after = run("play", eventful.path, index, stdin=lines.encode()).out.partition('"Finished."')
    assert "went through, but" not in during
    assert f"At turn {wrong.oks.index(False) + 1}: take_payment went through, but its reply was lost." in after
    assert "Rivals matched: blind retry" in after


def test_the_report_marks_the_event_in_the_solution_and_in_a_rollout(run, eventful):
    index, _, wrong = event_trajectories("dropped")
    save_rollout(index, wrong)
    run("report", eventful.path, "--rollouts", "rollouts.jsonl", "--out", "page.html")
    shown = tasks_of(Path("page.html").read_text(encoding="utf-8"))[index]
    for each in (shown["solution"], *shown["rollouts"]):
        happened = [sentence for call in each["calls"] for sentence in call.get("happened", [])]
        assert happened == ["take_payment timed out before it could change anything."]
    assert shown["events"][0]["branch"] == "dropped" and shown["certificate"]["verdict"] == "passed"


def test_refine_does_not_blame_the_world_for_a_failure_after_an_event(run, eventful):
    index, _, wrong = event_trajectories("taken")
    save_rollout(index, wrong)
    assert "did as the rival blind retry" in run("refine", eventful.path, "rollouts.jsonl", "--json").out


def test_exports_carry_the_event_or_say_that_they_cannot(run, eventful):
    index, right, _ = event_trajectories("dropped")
    for form in ("sft", "dpo", "jsonl", "jsonl"):
        run("export", eventful.path, "--format", form, "--out", f"{form}.jsonl", "--overwrite")
    replies = [each["content"] for each in rows_of("sft.jsonl")[index]["messages"] if each["role"] == "tool"]
    assert replies == right.observations
    (pair,) = (row for row in rows_of("dpo.jsonl") if row["id"] == eventful[index].id)
    assert (pair["rival"], pair["level"]) == ("never retrying", 0)
    assert pair["prompt"][-1]["content"] == right.observations[right.oks.index(False)]
    assert json.loads(rows_of("jsonl.jsonl")[index]["events"])[0]["branch"] == "dropped"
    assert "40 have an event" in run("export", eventful.path, "--format", "tau2", "--out", "tau", status=1).err
