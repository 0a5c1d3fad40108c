"""Each export means to the library that reads it what it means here."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support import tiny_model  # It turns off the reports that `datasets` sends.

# isort: split
from datasets import load_dataset
from verl.utils.reward_score import default_compute_score

import paracosm
from paracosm.adapters.export import formats, jsonl_rows, search_r1
from tests.support import trajectories
from tests.support.worlds import world_of


@pytest.fixture(scope="module")
def workflows():
    return paracosm.generate(["mail", "harbour"], 50, kinds="workflow,action", distractors=0, failures=0.1, workers=1)


@pytest.mark.parametrize("case", ["sft", "sft catalogue", "jsonl", "verl", "search-r1"])
def test_an_export_loads_unchanged(case, workflows, tmp_path):
    out, dataset = tmp_path / "export", workflows
    if case == "search-r1":
        dataset = paracosm.generate("kinship", 50, workers=1)
    elif case == "sft catalogue":
        dataset = paracosm.open_dataset(workflows.path, tools="catalogue")
    formats.export(dataset, case.split()[0], out)
    for path in [out] if out.is_file() else [*out.glob("*.jsonl"), *out.glob("*.parquet")]:
        if path.suffix == ".parquet":
            builder, written = "parquet", pq.read_table(path).to_pylist()
        else:
            builder, written = "json", list(map(json.loads, Path(path).read_bytes().splitlines()))
        loaded = load_dataset(builder, data_files=str(path), split="train", cache_dir=tmp_path / "cache")
        assert len(written) >= 35 and list(loaded) == written


def loaded_and_written(path):
    loaded = load_dataset("json", data_files=str(path), split="train", cache_dir=path.parent / "cache")
    return list(loaded), list(map(json.loads, path.read_bytes().splitlines()))


def test_decimals_in_calls_load_unchanged_and_still_score(tmp_path):
    world = world_of("""
        entity Pen:
            key code: id "P-{4}"
            price: money = 0

        data pens:
            for _ in range(50):
                create Pen()

        tool set_price(pen: Pen, price: money):
            pen.price = price

        intent reprice:
            given pen: Pen
            given price = draw.int(1, 199) * 0.01
            ask "Price {pen} at {price}."
            solve:
                set_price(pen, price)
            goal priced: pen.price == price
    """)
    tasks = paracosm.generate(world, 60, hops=0, kinds="action", workers=1)
    formats.export(tasks, "sft", tmp_path / "sft.jsonl")
    loaded, written = loaded_and_written(tmp_path / "sft.jsonl")
    assert loaded == written
    types = set()
    for task, row in zip(tasks, loaded, strict=True):
        calls = [paracosm.Call(**call["function"]) for said in row["messages"] for call in said.get("tool_calls", [])]
        types |= {type(call.arguments["price"]) for call in calls if call.name == "set_price"}
        assert trajectories.play(task, calls).reward == 1
    assert types >= {float, str}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    formats.export(trajectories.questions(), "search-r1", folder)
    return loaded_and_written(folder / "tasks.jsonl")[0]


def test_dates_stay_texts(searched, tmp_path):
    dated = [row for row in searched if row["golden_answers"][0].count("-") == 2]
    jsonl_rows.append(tmp_path / "tasks.jsonl", dated, "canary")
    jsonl_rows.append(tmp_path / "corpus.jsonl", search_r1._corpus([("2031-03-07", "It rained.")]), "canary")
    for name in ("tasks.jsonl", "corpus.jsonl"):
        loaded, written = loaded_and_written(tmp_path / name)
        assert loaded == written != []


def test_verls_copy_of_search_r1s_scorer_agrees_with_ours(searched):
    tasks = {task.id: task for task in trajectories.questions()}
    for row in searched:
        answer = json.loads(row["metadata"]["answer"])
        replies = [*row["golden_answers"], "Zed"]
        if isinstance(answer, list) and len(answer) > 1:
            replies += [answer[0], ", ".join(answer[::-1]), ", ".join(answer[1:]), ", ".join([*answer, "Zed"])]
        for reply in (f"<answer>{each}</answer>" for each in replies):
            episode = paracosm.TextEpisode(tasks[row["id"]])
            episode.step(reply)
            theirs = default_compute_score(f"searchR1_{row['data_source']}", reply, {"target": row["golden_answers"]})
            assert theirs == episode.score().reward, (reply, row)


def test_a_tokenizer_counts_the_longest_prompt(workflows, tmp_path):
    longest = formats.export(workflows, "verl", tmp_path, tokenizer=tiny_model.folder()).longest
    sizes = [len(tiny_model.tokenizer().encode(tiny_model.first_prompt(task))) for task in workflows]
    assert (longest.tokens, longest.is_estimate) == (max(sizes), False)
