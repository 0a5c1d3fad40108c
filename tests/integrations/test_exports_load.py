"""Hugging Face `datasets` reads back exactly what each export holds."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import tiny_model  # noqa: F401  It turns off the reports that `datasets` sends.

# isort: split
from datasets import load_dataset

import paracosm
from paracosm.adapters import exports

WORLDS = {"sft": ["harbour", "retail"], "jsonl": ["harbour"], "verl": ["harbour"], "search-r1": ["kinship"]}


@pytest.mark.parametrize(("form", "world"), [(form, world) for form in WORLDS for world in WORLDS[form]])
def test_an_export_loads_unchanged(form, world, tmp_path):
    out = tmp_path / "export"
    exports.export(paracosm.generate(world, 100, workers=1), form, out)
    for path in [out] if out.is_file() else [*out.glob("*.jsonl"), *out.glob("*.parquet")]:
        if path.suffix == ".parquet":
            builder, written = "parquet", pq.read_table(path).to_pylist()
        else:
            builder, written = "json", list(map(json.loads, Path(path).read_bytes().splitlines()))
        loaded = load_dataset(builder, data_files=str(path), split="train", cache_dir=tmp_path / "cache")
        assert len(written) >= 90 and list(loaded) == written
