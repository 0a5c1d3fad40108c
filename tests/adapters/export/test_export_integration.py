"""Hugging Face `datasets` reads back exactly what each export holds."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support import tiny_model  # noqa: F401  It turns off the reports that `datasets` sends.

# isort: split
from datasets import load_dataset

import paracosm
from paracosm.adapters.export import formats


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
        assert len(written) >= 45 and list(loaded) == written
