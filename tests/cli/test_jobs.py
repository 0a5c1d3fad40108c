"""The commands, on a dataset that has jobs among other kinds."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import pyarrow.parquet as pq

import paracosm
from paracosm import Call
from paracosm.training.transfer import protocols
from paracosm.training.transfer.config import Agent
from tests.cli.test_cli import run  # noqa: F401
from tests.support import trajectories
from tests.support.paths import TEST_WORLDS
from tests.support.reports import tasks_of
from tests.support.trajectories import job_index, job_trajectories, jobs

# ruff: noqa: F811
LAUNDRY = TEST_WORLDS / "laundry.world"


def rows_of(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def rival_of(job, name):
    return next(rival.calls for rival in job.rivals if rival.name == name)


def write_rollouts(*pairs):
    lines = [json.dumps({"index": index, "calls": [*map(asdict, calls)]}) for index, calls in pairs]
    Path("rollouts.jsonl").write_text("\n".join(lines))


def test_show_has_the_procedure_the_records_and_the_rivals(run):
    job = jobs()[job_index(4)]
    shown = json.loads(run("show", jobs().path, job_index(4), "--json").out)
    assert [(each["name"], each["credit"]) for each in shown["rivals"]] == [
        (rival.name, trajectories.play(job, rival.calls).credit) for rival in job.rivals
    ]
    printed = run("show", jobs().path, job_index(4)).out
    assert len(shown["procedure"]) > 2 and "Credit: 1 (" in printed and "  0.00  false_claim\n" in printed
    assert all(f"\n  {line}\n" in printed for each in shown["procedure"] for line in each["body"].splitlines())
    assert all(re.search(rf"\n{each['outcome']}: .*{each['row']}", printed) for each in shown["records"])


def test_play_notes_outcomes_and_figures_until_finish_and_names_a_rival(run):
    job = jobs()[job_index(3)]

    def typed(calls):
        ending = calls[-1].arguments
        lines = [f"{call.name} {json.dumps(call.arguments)}" for call in calls[:-1]]
        lines += [f":outcome {each['row']} {word}" for each in ending["outcomes"] for word in ("lost", each["outcome"])]
        lines += [f":report {each['label']} '{json.dumps(each['value'])}'" for each in ending["report"]]
        lines += [f":decline {each['policy']} {each['row']}" for each in ending.get("declined", [])]
        return run("play", jobs().path, job_index(3), stdin="\n".join([*lines, ":report '", "finish"]).encode()).out

    assert "Reward: 1\n" in typed(job.solution)
    assert re.search(
        r"Reward: 0\n(?s:.*)Wrongly acted on: L-.*\nRivals matched: every_row", typed(rival_of(job, "every_row"))
    )


def test_exports_give_the_level_and_the_plain_api_s_replies(run):
    for form in ("sft", "jsonl", "verl"):
        run("export", jobs().path, "--format", form, "--out", form, "--distractors", "all")
    extras = pq.read_table("verl/tasks.parquet")["extra_info"].to_pylist()
    for task, talk, plain, extra in zip(jobs(), rows_of("sft"), rows_of("jsonl"), extras, strict=True):
        assert talk["level"] == plain["level"] == extra["level"] == (task.level or 0)
        assert [each["function"] for each in json.loads(talk["tools"])] == json.loads(plain["tools"]) == task.tools
        replies = [message["content"] for message in talk["messages"] if message["role"] == "tool"]
        assert replies == trajectories.play(task, task.solution).observations
    assert "aren't questions" in run("export", jobs().path, "--format", "search-r1", "--out", "r1", status=1).err


def test_each_preference_pair_is_the_solution_against_a_rival_from_where_they_part(run):
    command = "export", jobs().path, "--format", "dpo", "--out", "pairs.jsonl"
    assert "3  aren't jobs or conversations" in run(*command).out and "--overwrite" in run(*command, status=1).err
    expected = [(task, rival) for task in jobs() for rival in task.rivals]
    for (task, rival), row in [*zip(expected, rows_of("pairs.jsonl"), strict=True)][::7]:
        assert (row["id"], row["level"], row["rival"]) == (task.id, task.level, rival.name)
        assert row["chosen"][0] != row["rejected"][0] and row["chosen"][0]["role"] == "assistant"
        for side, calls in (("chosen", task.solution), ("rejected", rival.calls)):
            messages = row["prompt"] + row[side]
            assert [Call(**call["function"]) for said in messages for call in said.get("tool_calls", [])] == calls
            replies = [message["content"] for message in messages if message["role"] == "tool"]
            assert replies == trajectories.play(task, calls).observations


def test_transfer_s_turns_give_the_plain_api_s_replies():
    job, *both = job_trajectories(5)
    for expected in both:
        dialogue = protocols.start(job, Agent())
        replies = [dialogue.step(f"{call.name} {json.dumps(call.arguments)}") for call in expected.calls]
        assert (replies, dialogue.episode.score().credit) == ([*expected.observations[:-1], None], expected.credit)


def test_refine_names_rivals_and_records_and_weights_the_job(run):
    options = "--tasks 4 --size 30 --kinds job --level 3 --hold-out do_round.silk --hold-out-phrasings 20 --workers 1"
    run("generate", LAUNDRY, *options.split(), "--out", "first")
    tasks = paracosm.open_dataset("first")
    right = tasks[0].solution
    stray = Call("write_letter", {"bundle": right[-2].arguments["bundle"], "body": "Sorry."})
    rollouts = [(at, calls) for at, job in enumerate(tasks) for calls in (job.solution, rival_of(job, "every_row"))]
    write_rollouts(*rollouts, (0, [stray, stray, *right[:-2]]), (0, right[:-1]), (0, []))
    found = json.loads(run("refine", "first", "rollouts.jsonl", "--json", "--out", "next", "--workers", 1).out)
    job = found["jobs"]["laundry/job/do_round"]
    assert (job["rollouts"], job["solved"], job["rivals"]["every_row"], job["unmatched"]) == (11, 4, 4, 3)
    _, partly, unreported, idle = found["tasks"][0]["failures"]
    assert partly["missed"] == [stray.arguments["bundle"]] and partly["detail"] == f"missed {partly['missed'][0]}"
    assert "gave no outcome" in unreported["detail"] and idle["mistake"] == "changed nothing"
    settings = json.loads(Path("next/settings.json").read_text())
    assert settings["weights"] == {"laundry/job/do_round": 5} and not found["suspects"]
    assert (settings["level"], settings["hold_out"], settings["hold_out_phrasings"]) == (
        {"3": 1},
        ["do_round.silk"],
        20,
    )
    again = paracosm.generate(**settings, workers=1)
    assert [task.solution for task in again] == [task.solution for task in paracosm.open_dataset("next")]
    assert "4  did as the rival every_row does (task 0, line 2)" in run("refine", "first", "rollouts.jsonl").out


def test_refine_and_report_take_jobs_among_other_kinds(run):
    job = jobs()[job_index(5)]
    write_rollouts(*((at, []) for at in range(len(jobs()))), (job_index(5), rival_of(job, "first_page")))
    printed = run("refine", jobs().path, "rollouts.jsonl").out
    assert "did as the rival first_page does" in printed and "stopped without declining" in printed
    run("report", jobs().path, "--rollouts", "rollouts.jsonl", "--out", "page.html")
    page = Path("page.html").read_text()
    shown = tasks_of(page)
    assert shown[job_index(5)]["rollouts"][1]["failure"]["rivals"] == ["first_page"] and "<dd>8 of 8</dd>" in page
    assert [sum(bool(task[part]) for task in shown.values()) for part in ("procedure", "records")] == [4, 5]


def test_check_counts_and_disassembles_jobs(run):
    assert "1 job, " in run("check", LAUNDRY).out
    listing = run("check", LAUNDRY, "--disassemble", "do_round").out
    assert "make_job do_round" in listing and "write_verdict do_round" in listing
    assert "write_to_owner" in run("check", LAUNDRY, "--disassemble", "write_to_owner").out
