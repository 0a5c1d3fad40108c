"""Tasks in tau2-bench's form. These are made up, over a universe of the retail world."""

import json
import os
from pathlib import Path

import pytest

from paracosm import ParacosmError
from paracosm.training.transfer import protocols
from paracosm.training.transfer.config import Agent
from paracosm.training.transfer.tau2_tasks import AGREEMENT, tau2_tasks
from tests.support.tau2_folder import write_folder

SHARED = os.environ.get("PARACOSM_SHARED")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("tau2"))


def played(task, *turns):
    dialogue = protocols.start(task, Agent(brief=True))
    return [dialogue.step(turn) for turn in turns], dialogue.episode.score()


def test_success_needs_the_right_state_in_any_order_and_what_must_be_told(folder):
    task = tau2_tasks(folder, [])[0]
    look, first, second = protocols.start(task, Agent()).solution()
    assert first.index("order_id") < first.index("reason") and "You want two orders cancelled." in task.prompt
    told = "That makes 1,234 in all."
    assert played(task, look, first, second, told)[1].reward == played(task, told, second, first)[1].reward == 1
    assert played(task, first, second, "Done.")[1].rubric == {"state": True, "told": False}
    assert played(task, first, told)[1].rubric == {"state": False, "told": True}
    assert played(task, first, second.replace("no longer needed", "ordered by mistake"), told)[1].reward == 0
    assert played(task, first, second, f"<think>{told}</think>Done.")[1].reward == 0


def test_the_user_agrees_until_the_agent_has_no_more_to_do(folder):
    task = tau2_tasks(folder, [])[0]
    look = protocols.start(task, Agent()).solution()[0]
    replies, _ = played(task, "Shall I?", look, "Done.", "Bye.")
    assert (replies[0], replies[2:]) == (AGREEMENT, [AGREEMENT, None]) and "pending" in replies[1]
    assert played(task, 'calculate {"expression": "1"}', "finish {}")[0] == ["There is no tool calculate.", None]


def test_an_agent_may_ask_several_questions_before_it_acts(folder):
    task = tau2_tasks(folder, [])[0]
    look, *changes = protocols.start(task, Agent()).solution()
    questions = ["Who are you?", "Which orders?", 'ask_user {"question": "Why?"}', "Shall I?"]
    replies, score = played(task, "Hello.", *questions, look, *questions, *changes, "That makes 1,234 in all.")
    assert None not in replies and score.reward == 1
    assert played(task, *questions, "Anything else?")[0] == [AGREEMENT] * 4 + [None]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"initial_state": null', '"initial_state": {"initialization_data": {}}', "task 1: .* a state of its own"),
        ('"DB"', '"ACTION"', "task 1: evaluation_criteria.reward_basis"),
        ("cancel_pending_order", "drop_order", "calls `drop_order`, which the world lacks"),
        ('"domain": "retail"', '"domain": null', "give the test a `world`"),
        ("[", "", "isn't JSON"),
    ],
)
def test_what_could_not_be_scored_rightly_is_refused(folder, tmp_path, old, new, message):
    (tmp_path / "tables").symlink_to(folder / "tables")
    (tmp_path / "tasks.json").write_text((folder / "tasks.json").read_text().replace(old, new, 1))
    with pytest.raises(ParacosmError, match=message):
        tau2_tasks(tmp_path, [])


def test_json_lines_with_a_byte_order_mark_are_read_too(folder, tmp_path):
    (tmp_path / "tables").symlink_to(folder / "tables")
    lines = map(json.dumps, json.loads((folder / "tasks.json").read_text()))
    (tmp_path / "tasks.json").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert [task.solution for task in tau2_tasks(tmp_path, ["retail"])] == [t.solution for t in tau2_tasks(folder, [])]


@pytest.mark.skipif(not SHARED, reason="PARACOSM_SHARED doesn't name the folder of conformance data")
def test_the_benchmarks_own_file_is_read():
    tasks = tau2_tasks(Path(SHARED) / "conformance/retail", [])
    assert len(tasks) == 114
    for task in tasks[:3]:
        solution = protocols.start(task, Agent()).solution()
        assert (played(task, *solution, " ".join(task.to_tell))[1].reward, played(task, "No.")[1].reward) == (1, 0)
