"""`paracosm export`, and the figures of `paracosm eval`. The integration tests have what needs other libraries."""

import json
import os
import re
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import paracosm
from paracosm.adapters.chat_messages import tool_call
from paracosm.adapters.evaluation import metrics, rollout_log
from tests.cli.test_cli import run  # noqa: F401
from tests.support import trajectories
from tests.support.paths import ROOT
from tests.support.worlds import files


@pytest.fixture(scope="module")
def small():
    return paracosm.generate("harbour", 30, seed=2, workers=1)


@pytest.fixture(scope="module")
def questions():
    return trajectories.questions()


@pytest.fixture
def export(run, small):  # noqa: F811
    def command(form, *options, dataset=small, status=0):
        printed = run("export", dataset.path, "--format", form, "--out", "out", *options, status=status)
        assert not list(Path().rglob("*.paracosm*"))
        return printed.out + printed.err

    return command


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def test_sft_holds_each_solution_with_its_true_replies(export, small):
    assert "Wrote 30 conversations" in export("sft")
    for task, row in zip(small, lines("out"), strict=True):
        system, user, *turns, closing = row["messages"]
        assert (system["content"], user["content"], closing["role"]) == (task.system, task.prompt, "assistant")
        assert [tool["function"] for tool in json.loads(row["tools"])] == task.tools
        episode = task.start()
        for said, reply in zip(turns[::2], turns[1::2], strict=True):
            (call,) = said["tool_calls"]
            assert (reply["content"], reply["tool_call_id"]) == (episode.call(**call["function"]).text, call["id"])
        assert episode.finished and episode.score().reward == 1


def test_jsonl_holds_each_task(export, small):
    export("jsonl")
    for task, row in zip(small, lines("out"), strict=True):
        assert (row["id"], row["prompt"], json.loads(row["tools"])) == (task.id, task.prompt, task.tools)
        assert [paracosm.Call(**call) for call in json.loads(row["solution"])] == task.solution


def test_verl_rows_span_row_groups(export, office):
    export("verl", dataset=office)
    rows = pq.read_table("out/tasks.parquet").to_pylist()
    assert [(row["extra_info"]["id"], row["prompt"][1]["content"]) for row in rows] == [
        (t.id, t.prompt) for t in office
    ]


@pytest.mark.parametrize("universes", [1, 2])
def test_search_r1_pairs_each_question_with_its_own_corpus(export, universes):
    dataset = paracosm.generate("kinship", 40, universes=universes, workers=1)
    printed, tasks = export("search-r1", dataset=dataset), {task.id: task for task in dataset}
    folders = [Path("out")] if universes == 1 else [Path("out/universe-00000"), Path("out/universe-00001")]
    count = 0
    for folder in folders:
        corpus = [row["contents"] for row in lines(folder / "corpus.jsonl")]
        for row in lines(folder / "tasks.jsonl"):
            episode, count = paracosm.TextEpisode(tasks[row["id"]]), count + 1
            assert corpus == [f'"{title}"\n{text}' for title, text in episode.task.universe.articles()]
            for whole in row["golden_answers"]:
                episode.reset()
                episode.step(f"<answer>{whole}</answer>")
                assert episode.score().reward == 1
    assert count > 30 and f"Wrote {count} tasks" in printed


def test_a_failed_export_leaves_nothing(export):
    assert "30 aren't questions that a search" in export("search-r1", status=1)
    assert "goes with --format sft" in export("jsonl", "--rollouts", "a.jsonl", status=1)
    assert "No such file" in export("sft", "--rollouts", "a.jsonl", status=1)
    assert "JSON Lines" in export("sft", "--out", "out.parquet", status=1)
    assert not list(Path().iterdir())


def test_nothing_is_overwritten_unasked(export, small):
    export("sft")
    before = Path("out").read_bytes()
    assert "pass --overwrite" in export("sft", status=1)
    assert "in the way" in export("verl", "--overwrite", status=1)
    assert "part of the input" in export("sft", "--rollouts", "out", "--overwrite", status=1)
    assert "part of the input" in export("sft", "--out", small.path / "manifest.json", "--overwrite", status=1)
    assert "nothing to export" in export("sft", "--rollouts", os.devnull, "--overwrite", status=1)
    assert Path("out").read_bytes() == before
    export("jsonl", "--overwrite")
    assert "solution" in lines("out")[0]
    export("verl", "--out", "folder")
    assert "pass --overwrite" in export("verl", "--out", "folder", status=1)
    Path("folder/notes.txt").write_text("mine")
    export("verl", "--out", "folder", "--overwrite")
    assert files(Path("folder")).keys() == {"notes.txt", "tasks.parquet", "tools.yaml"}


@pytest.mark.parametrize(
    ("form", "name", "content"),
    [
        ("sft", "out", b"mine"),
        ("sft", "out", b"\xff\xfe"),
        ("jsonl", "out", b'{"id": 1, "messages": []}\n'),
        ("verl", "out/tasks.parquet", b"mine"),
        ("verl", "out/tools.yaml", b"tools: []"),
        ("verl", "out/tools.yaml", b'{"tools": [{"class_name": "mine.Tool"}]}'),
        ("search-r1", "out/corpus.jsonl", b'{"id": "0", "title": "T", "contents": "T"}\n'),
        ("search-r1", "out/universe-00007/tasks.jsonl", b"{}"),
        ("search-r1", "out/tasks.jsonl", b'{"id": 0, "data_source": "nq", "question": "?", "metadata": {}}'),
    ],
)
def test_a_users_file_is_never_replaced(export, form, name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    assert "didn't write it" in export(form, "--overwrite", status=1)
    assert files(Path()) == {name: content}


def test_an_export_that_a_user_added_to_is_theirs(export):
    export("sft")
    with Path("out").open("a") as file:
        file.write('{"messages": []}\n')
    assert "didn't write it" in export("sft", "--overwrite", status=1)


def test_a_search_export_replaces_all_of_an_earlier_one(export, questions):
    export("search-r1", dataset=paracosm.generate("kinship", 10, universes=2, workers=1))
    Path("out/universe-00001/index.faiss").write_text("mine")
    export("search-r1", "--overwrite", dataset=questions)
    assert files(Path("out")).keys() == {"corpus.jsonl", "tasks.jsonl", "universe-00001/index.faiss"}


def test_an_export_without_a_canary_is_still_known(export):
    export("sft")
    rows = [{name: row[name] for name in ("id", "kind", "hops", "messages", "tools")} for row in lines("out")]
    Path("out").write_text("".join(json.dumps(row) + "\n" for row in rows))
    export("sft", "--overwrite")
    assert "canary" in lines("out")[0]


def test_a_released_dataset_keeps_the_fingerprint_in_its_verl_exports():
    assert rollout_log.fingerprint(paracosm.open_dataset(ROOT / "tests/released/format-1/own")) == "ef5675c69dcf209c"


@pytest.mark.parametrize("form", ["sft", "jsonl", "verl", "search-r1"])
def test_every_file_carries_the_canary_and_no_text_for_the_model_does(export, questions, form):
    export(form, dataset=questions)
    canary = questions.manifest["canary"]
    for name, content in files(Path()).items():
        assert canary.encode() in content
        if not name.endswith(".yaml"):
            for row in pq.read_table(name).to_pylist() if name.endswith(".parquet") else lines(name):
                assert row.pop("canary") == canary and canary not in json.dumps(row)


def test_search_r1_gets_whole_answers_and_none_that_it_would_misjudge(export, questions):
    printed, rows = export("search-r1", dataset=questions), {row["id"]: row for row in lines("out/tasks.jsonl")}
    seen = set()
    for task in questions:
        answer, row = task.solution[-1].arguments["answer"], rows.get(task.id)
        if isinstance(answer, float):
            seen.add("decimal")
            assert row is None and "12.5 from 125" in printed
        elif isinstance(answer, list) and len(answer) == 2:
            seen.add("pair")
            assert {"; ".join(answer), "; ".join(answer[::-1])} <= set(row["golden_answers"])
            assert not set(answer) & set(row["golden_answers"]) and json.loads(row["metadata"]["answer"]) == answer
    assert seen == {"decimal", "pair"}


def test_the_longest_prompt_is_told_with_how_to_shorten_it(export, monkeypatch):
    monkeypatch.setattr(sys.modules["paracosm.cli.export"], "_MANY_TOOLS", 6)
    dataset, sizes = paracosm.generate(["mail", "harbour"], 2, kinds="action", workers=1), []
    for options in [[], ["--distractors", "0"], ["--tools", "catalogue"]]:
        printed = export("verl", "--overwrite", *options, dataset=dataset)
        row = pq.read_table("out/tasks.parquet").to_pylist()[0]
        sizes.append(int(re.search(r"longest prompt has about ([\d,]+) tokens", printed)[1].replace(",", "")))
        assert ("To shorten it" in printed) == ("catalogue" not in options)
    assert sizes == sorted(set(sizes), reverse=True)
    assert "call_tool" in row["extra_info"]["tool_selection"]
    assert json.loads(row["reward_model"]["ground_truth"])["staging"]["tools"] == "catalogue"
    assert "leave out --tools" in export("sft", "--rollouts", "saved", "--distractors", "0", status=1)


@pytest.mark.parametrize("tools", ["flat", "catalogue"])
def test_verl_gets_no_task_whose_external_tool_it_cant_answer(export, tools):
    assert "needs the external tool seal" in export("verl", "--tools", tools, dataset=trajectories.sealed(), status=1)


def record(index=0, reward=1.0, dataset="", **fields):
    run_ = rollout_log.Run(dataset=dataset, model="m", protocol="tools", options={})
    usual = {"trial": 0, "id": "", "kind": "action", "hops": 1, "services": [], "ending": "finished", "messages": []}
    return rollout_log.Record(run=run_, index=index, reward=reward, **usual | fields)


def test_a_saved_reward_is_not_trusted(export, small):
    calls = [tool_call("a", call.name, json.dumps(call.arguments)) for call in small[0].solution]
    messages, mark = [{"role": "assistant", "content": "", "tool_calls": calls}], rollout_log.fingerprint(small)
    claims = [record(index, dataset=mark, messages=messages).model_dump_json() for index in (0, 1)]
    Path("saved").write_text("\n".join(claims))
    assert "1  don't score when played again" in export("sft", "--rollouts", "saved")
    assert [row["id"] for row in lines("out")] == [small[0].id]
    Path("saved").write_text(record().model_dump_json())
    assert "another dataset" in export("sft", "--rollouts", "saved", "--overwrite", status=1)


def test_intervals_are_wilsons():
    # The values are those of SciPy's binomtest(k, n).proportion_ci(method="wilson").
    for right, count, low, high in [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718)]:
        found = metrics.estimate([1.0] * right + [0.0] * (count - right))
        assert (found["low"], found["high"]) == pytest.approx((low, high), abs=1e-4)


def test_each_task_weighs_the_same_however_many_trials_were_lost():
    rewards = {0: [1, 1, 0], 1: [0, None, None], 2: [None] * 3}
    figures = metrics.summarise([record(index, reward) for index in rewards for reward in rewards[index]])["all"]
    assert [(each["value"], each["tasks"]) for each in figures["pass^k"].values()] == [(1 / 3, 2), (1 / 3, 1), (0, 1)]
