"""Rollouts are read from what `eval` and trainers write, and scored by playing them again."""

import json
from collections import Counter

import pytest

import paracosm
from paracosm.adapters.chat_messages import tool_call, tool_reply
from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.evaluation.replay import read_attempts
from tests.support.paths import ROOT

RELEASED = ROOT / "tests/released"


@pytest.fixture(scope="module")
def dataset():
    return paracosm.generate("harbour", 6, kinds="action", hops=1, size=60, workers=1)


@pytest.fixture
def read(tmp_path, dataset):
    def attempts(*lines, left_out=None, dataset=dataset):
        content = b"".join(each if isinstance(each, bytes) else f"{json.dumps(each)}\n".encode() for each in lines)
        (tmp_path / "rollouts.jsonl").write_bytes(content)
        return list(read_attempts(dataset, tmp_path / "rollouts.jsonl", left_out))

    return attempts


def calls(task):
    return [vars(call) for call in task.solution]


def messages(task):
    said = [{"role": "user", "content": task.prompt}]
    for call in task.solution:
        made = tool_call("a", call.name, json.dumps(call.arguments))
        said += [{"role": "assistant", "content": None, "tool_calls": [made]}, tool_reply("a", call.name, "forged")]
    return said


def saved(dataset, index, protocol="tools", **members):
    """A line as `eval` writes it."""
    task, run = (
        dataset[index],
        rollout_log.Run(dataset=rollout_log.fingerprint(dataset), model="m", protocol=protocol, options={}),
    )
    about = {"id": task.id, "kind": task.kind, "hops": task.hops, "services": task.services, "trial": 0}
    record = rollout_log.Record(run=run, index=index, **about, **{"messages": messages(task)} | members)
    return f"{record.model_dump_json()}\n".encode()


def test_each_form_gives_the_same_attempt(read, dataset):
    task, episode = dataset[2], dataset[2].start()
    replies = [episode.call(call.name, call.arguments).text for call in task.solution]
    forms = [{"index": 2, "calls": calls(task)}, {"id": task.id, "messages": messages(task)}, saved(dataset, 2)]
    attempts = read(*forms)
    assert [attempt.line for attempt in attempts] == [1, 2, 3]
    for attempt in attempts:
        assert (attempt.index, attempt.task.id, attempt.score.reward) == (2, task.id, 1)
        assert [call.text for call in attempt.calls] == replies and attempt.changes == episode.changes()


def test_calls_are_found_however_a_trainer_saved_them(read, dataset):
    made = calls(dataset[2])
    uses = [{"type": "tool_use", "name": call["name"], "input": call["arguments"]} for call in made]
    attempts = read(
        {"index": 2.0, "messages": [message | {"role": "Model"} for message in messages(dataset[2])]},
        {"index": "2", "messages": [{"role": "assistant", "function_call": call} for call in made]},
        {"index": 2, "messages": [{"role": "assistant", "content": [{"type": "text", "text": "So."}, *uses]}]},
    )
    assert [(each.index, len(each.calls), each.score.reward) for each in attempts] == [(2, len(made), 1)] * 3


def test_what_the_first_release_saved_still_opens(read):
    stored, path = paracosm.open_dataset(RELEASED / "format-1/own"), RELEASED / "rollouts/format-1-own.jsonl"
    assert [(each.index, each.score.reward) for each in read_attempts(stored, path)] == [(0, 1), (1, 1)]
    assert [record.run.dataset for record, _ in rollout_log.read(path)] == [rollout_log.fingerprint(stored)] * 2


def test_a_saved_file_reads_the_same_after_an_editor_on_windows(dataset, tmp_path):
    lines = [saved(dataset, index).rstrip() for index in (0, 1)]
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines))
    assert [record.index for record, _ in rollout_log.read(tmp_path / "saved")] == [0, 1]


def test_a_stored_reward_is_not_believed(read, dataset):
    bad = [{"name": "cancel_stay", "arguments": "{"}]
    wrong, right = read({"index": 0, "calls": bad, "reward": 1}, saved(dataset, 0, reward=0))
    assert (wrong.score.reward, wrong.calls[0].ok, right.score.reward) == (0, False, 1)
    assert wrong.disagrees and right.disagrees and not read(saved(dataset, 0, reward=1))[0].disagrees


def test_what_the_endpoint_or_a_kill_lost_is_counted_apart(read, dataset):
    left_out, whole = Counter(), saved(dataset, 1)
    assert len(read(saved(dataset, 1, ending="endpoint"), whole, whole[:-40], left_out=left_out)) == 1
    assert left_out == {"that the endpoint failed": 1, "that a kill cut short": 1}
    assert len(read(whole.rstrip())) == 1


def test_a_line_says_how_its_task_was_staged(read, dataset):
    staging = {"tools": "catalogue", "failures": 0.9}
    line = {"index": 0, "calls": calls(paracosm.open_dataset(dataset.path, **staging)[0])}
    (attempt,) = read(line | {"staging": staging})
    assert attempt.score.reward == 1 and not all(call.ok for call in attempt.calls)
    with pytest.raises(paracosm.ParacosmError, match="line 1: it uses a catalogue"):
        read(line)


def test_the_text_protocol_is_played_as_calls(read):
    family = paracosm.generate("kinship", 1, kinds="question", questions="chain", hops=1, size=40, workers=1)
    turns = ["<search>anyone</search>", f"<answer>{family[0].solution[-1].arguments['answer']}</answer>"]
    line = saved(family, 0, "text", messages=[{"role": "assistant", "content": turn} for turn in turns])
    (attempt,) = read(line, dataset=family)
    assert [call.name for call in attempt.calls] == ["search", "finish"] and attempt.score.reward == 1


def test_a_file_saved_on_windows_reads_the_same(read, dataset):
    line = json.dumps({"index": 0, "calls": calls(dataset[0])}).encode()
    assert [(a.line, a.score.reward) for a in read(b"\xef\xbb\xbf", line, b"\r\n\r\n", line)] == [(1, 1), (3, 1)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"\n", "is empty"),
        (b"[1]\n", "line 1: it is not a JSON object"),
        (b"[" * 100_000, "not JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
        ({"calls": []}, "`index` or `id`"),
        ({"index": 0}, "`calls` or of `messages`"),
        ({"index": True, "calls": []}, "`index` is not valid"),
        ({"index": 0.5, "calls": []}, "`index` is not valid"),
        ({"index": -1, "calls": []}, "tasks 0 to 5"),
        ({"index": 0, "calls": [{}]}, "`calls.0.name` is not valid"),
        ({"id": "x", "calls": []}, "no task with the id 'x'"),
        ({"index": 0, "id": "x", "calls": []}, "another dataset"),
        ({"index": 0, "calls": [], "staging": {"tools": "none"}}, "line 1: tools"),
        ({"run": {"dataset": "x", "model": "m", "protocol": "tools", "options": {}}}, "another dataset"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_names_its_cause(read, line, cause):
    with pytest.raises(paracosm.ParacosmError, match=cause):
        read(line)
