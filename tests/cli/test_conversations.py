"""The commands and the turn loop, on a dataset that has conversations among other kinds."""

import json
from pathlib import Path

import pytest

import paracosm
from paracosm.adapters.gymnasium import ParacosmEnv
from paracosm.adapters.turn_loop import Turn, TurnLoop, as_turns
from paracosm.engine.text.text_protocol import TextEpisode
from paracosm.training.transfer import protocols
from paracosm.training.transfer.config import Agent
from tests.cli.test_cli import run  # noqa: F401
from tests.cli.test_jobs import rival_of, rows_of
from tests.support.mock_endpoint import MockEndpoint, calling, completion
from tests.support.reports import tasks_of
from tests.support.trajectories import conversation_index, conversations, heard

# ruff: noqa: F811


@pytest.fixture
def task():
    return conversations()[conversation_index()]


def replies_in(messages):
    return [(each["role"], each["content"]) for each in messages[2:] if each["role"] != "assistant"]


def test_the_user_hears_neither_thoughts_nor_text_that_comes_with_calls(task, monkeypatch):
    loop, sent = TurnLoop(task.start()), []
    monkeypatch.setattr(type(loop.episode), "say", lambda _, text: sent.append(text))
    assert [each.role for each in loop.take(Turn("Who are you?", [("no_tool", {})]))] == ["tool"]
    loop.take(Turn("<think>Who are you?</think> Hm."))
    assert sent == ["Hm."]


@pytest.mark.parametrize("uses_say", [False, True])
def test_eval_sends_messages_to_the_user_and_its_file_replays(run, task, uses_say):
    def behave(task, turn):
        call = task.solution[turn]
        return completion(call.arguments["text"]) if call.name == "say" and not uses_say else calling(call)

    with MockEndpoint(conversations()) as endpoint:
        endpoint.behave = behave
        run("eval", conversations().path, "--base-url", endpoint.url, "--model", "m", "--out", "played.jsonl")
    records = rows_of("played.jsonl")
    assert [(each["reward"], each["ending"]) for each in records] == [(1, "finished")] * 3
    assert '"name": "say", "description"' not in json.dumps(endpoint.requests)
    if not uses_say:
        assert replies_in(next(each for each in records if each["id"] == task.id)["messages"]) == heard(
            task, task.solution
        )
    assert json.loads(run("refine", conversations().path, "played.jsonl", "--json").out)["solved"] == 3
    run("export", conversations().path, "--format", "sft", "--rollouts", "played.jsonl", "--out", "sft")
    assert len(rows_of("sft")) == 3


def test_exports_write_messages_and_user_turns(run, task):
    for form in ("sft", "dpo", "verl"):
        run("export", conversations().path, "--format", form, "--out", form)
    row = rows_of("sft")[conversation_index()]
    assert replies_in(row["messages"]) == heard(task, task.solution)[:-1]
    assert row["messages"][-1] == {"role": "assistant", "content": task.solution[-1].arguments["text"]}
    assert '"say"' not in Path("sft").read_text() + Path("dpo").read_text().replace('\\"', '"')
    assert {(pair["chosen"][0]["role"], pair["rejected"][0]["role"]) for pair in rows_of("dpo")} == {("assistant",) * 2}
    assert (
        "aren't questions" in run("export", conversations().path, "--format", "search-r1", "--out", "r", status=1).err
    )
    with pytest.raises(paracosm.ParacosmError, match="can't use the text protocol"):
        TextEpisode(task)


def test_play_and_show_read_as_a_dialogue(run, task):
    where, dialogue = (conversations().path, conversation_index()), protocols.start(task, Agent())
    played = run("play", *where, stdin="\n".join(dialogue.solution()).encode()).out
    closing = heard(task, task.solution)[-1][1]
    assert f"User: {closing}\n" in played and "Reward: 1\n" in played
    assert f"Agent: {task.solution[-1].arguments['text']}\nUser:  {closing}\n" in run("show", *where).out
    assert [*map(dialogue.step, dialogue.solution())] == [*(text for _, text in heard(task, task.solution)[:-1]), None]


def test_refine_and_report_name_the_rivals(run, task):
    messages = [{"role": "assistant", "content": call.arguments["text"]} for call in rival_of(task, "stonewall")]
    Path("rollouts.jsonl").write_text(json.dumps({"id": task.id, "messages": messages}))
    printed = run("refine", conversations().path, "rollouts.jsonl").out
    assert "conversations: 0 of 1 rollout" in printed and "did as the rival stonewall" in printed
    run("report", conversations().path, "--out", "report.html")
    assert tasks_of(Path("report.html").read_text())[conversation_index()]["id"] == task.id


def test_staging_keeps_the_rewards_and_hints_at_the_right_tools():
    task = paracosm.open_dataset(conversations().path, tools="catalogue", failures=0.5, planted=1)[conversation_index()]
    for calls, reward in [(task.solution, 1), *((rival.calls, 0) for rival in task.rivals)]:
        loop = TurnLoop(task.start())
        for turn in as_turns(task, calls):
            loop.take(turn)
        assert loop.episode.score().reward == reward
    assert task.start().call("zzz").text.endswith("call_tool, say.")


def test_gymnasium_ends_when_the_user_closes(task):
    environment = ParacosmEnv([task])
    environment.reset()
    steps = [environment.step(json.dumps(vars(call)))[1:3] for call in task.solution]
    assert steps == [(0, False)] * (len(steps) - 1) + [(1, True)]
