"""`paracosm export`, and the figures of `paracosm eval`. The integration tests have what needs other libraries."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import paracosm
from paracosm.adapters.chat_messages import tool_call
from paracosm.adapters.evaluation import metrics, rollout_log
from tests.cli.test_cli import run  # noqa: F401


@pytest.fixture(scope="module")
def small():
    return paracosm.generate("harbour", 30, seed=2, workers=1)


@pytest.fixture
def export(run, small):  # noqa: F811
    def command(form, *options, dataset=small, status=0):
        printed = run("export", dataset.path, "--format", form, "--out", "out", *options, status=status)
        assert not list(Path().glob(".export-*"))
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
            episode.step(f"<answer>{','.join(row['answers'])}</answer>")
            assert episode.score().reward == 1 and "," not in "".join(row["answers"])
    assert count > 35 and f"Wrote {count} tasks" in printed


def test_a_failed_export_leaves_nothing(export):
    assert "30 aren't questions that a search" in export("search-r1", status=1)
    assert "goes with --format sft" in export("jsonl", "--rollouts", "a.jsonl", status=1)
    assert "No such file" in export("sft", "--rollouts", "a.jsonl", status=1)
    assert "JSON Lines" in export("sft", "--out", "out.parquet", status=1)
    assert not list(Path().iterdir())


def test_nothing_is_overwritten_unasked(export, small):
    Path("out").write_text("mine")
    assert "pass --overwrite" in export("sft", status=1)
    assert "in the way" in export("verl", "--overwrite", status=1)
    assert "part of the input" in export("sft", "--rollouts", "out", "--overwrite", status=1)
    assert "part of the input" in export("sft", "--out", small.path / "manifest.json", "--overwrite", status=1)
    assert Path("out").read_text() == "mine"
    export("sft", "--overwrite")
    assert len(lines("out")) == 30
    export("verl", "--out", "folder")
    assert "pass --overwrite" in export("verl", "--out", "folder", status=1)
    export("verl", "--out", "folder", "--overwrite")
    Path("folder/notes.txt").touch()
    assert "aren't an export's" in export("verl", "--out", "folder", "--overwrite", status=1)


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
