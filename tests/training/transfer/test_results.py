"""Intervals, tables and saved results."""

import numpy as np
import pytest

from paracosm import ParacosmError
from paracosm.training.transfer.episode_log import EPISODES, Record, read_records
from paracosm.training.transfer.results import Results, difference_over_seeds, paired_difference, score_over_seeds


def records(*measures):
    return [
        Record(index=at, id=str(at), hops=1, measures=each, said=["a\u2028b"], tokens=9, cpu_seconds=0)
        for at, each in enumerate(measures)
    ]


def test_pairing_finds_a_small_steady_gain():
    theirs = np.linspace(0, 0.9, 50)
    assert paired_difference(theirs + 0.05, theirs) == pytest.approx(
        {"n": 50, "difference": 0.05, "low": 0.05, "high": 0.05}
    )
    assert paired_difference(theirs[::-1] + 0.05, theirs)["low"] < 0


def test_the_interval_is_that_of_drawing_tasks():
    random = np.random.default_rng(1)
    ours, theirs = random.random(200), random.random(200) ** 2
    means = (ours - theirs)[random.integers(200, size=(20_000, 200))].mean(1)
    found = paired_difference(ours, theirs)
    assert [found["low"], found["high"]] == pytest.approx(np.quantile(means, [0.025, 0.975]), abs=0.003)


def test_where_only_the_seeds_differ_the_interval_is_students():
    found = difference_over_seeds([[score] * 9 for score in (0.4, 0.5, 0.6)], [[0.25] * 9])
    margin = 4.3027 * 0.1 / 3**0.5
    assert found == pytest.approx({"n": 9, "difference": 0.25, "low": 0.25 - margin, "high": 0.25 + margin}, abs=1e-4)


def test_the_interval_covers_the_luck_of_seeds_and_of_tasks():
    random, covered, covered_by_tasks = np.random.default_rng(0), 0, 0
    for _ in range(200):
        chances = 0.5 + random.uniform(-0.25, 0.25, (3, 1)) + random.uniform(-0.25, 0.25, (1, 100))
        runs = (random.random((3, 100)) < chances).astype(float)
        both, tasks = score_over_seeds(runs.tolist()), score_over_seeds([runs.mean(0).tolist()])
        covered += both["low"] <= 0.5 <= both["high"]
        covered_by_tasks += tasks["low"] <= 0.5 <= tasks["high"]
    assert covered >= 190 and covered_by_tasks < 170


def test_results_have_each_tests_own_measure_and_the_table_has_all():
    results = Results({"near": "success"})
    weak = records(*[{"success": 0, "evidence": 0.5}] * 10)
    strong = records(*[{"success": at < 8, "evidence": 1} for at in range(10)])
    results.add("near", {"weak": [weak], "strong": [strong]})
    assert [list(row) for row in results.scores] == [["arm", "test", "n", "score", "low", "high", "seeds"]] * 2
    wilson = {"arm": "strong", "test": "near", "n": 10, "score": 0.8, "low": 0.4902, "high": 0.9433, "seeds": 1}
    assert results.scores[1] == pytest.approx(wilson, abs=1e-4)
    gaps = [(row["arm"], row["baseline"], row["measure"], row["difference"]) for row in results.differences]
    assert gaps == [("strong", "weak", "success", 0.8), ("strong", "weak", "evidence", 0.5)]
    assert "| near | success  | 10 | 0.0 (0.0 to 27.8)   | 80.0 (49.0 to 94.3)   |" in results.tables()
    assert "| +80.0 (+50.0 to +100.0) |" in results.tables()


def test_a_line_that_was_cut_short_is_dropped_and_a_damaged_one_is_an_error(tmp_path):
    first, second = (f"{each.model_dump_json()}\n".encode() for each in records({"success": 1}, {"success": 0}))
    (path := tmp_path / EPISODES).write_bytes(first + second[:30])
    assert list(read_records(tmp_path)) == [0]
    assert path.read_bytes() != first
    read_records(tmp_path, mend=True)
    assert path.read_bytes() == first
    path.write_bytes(second[:30] + first)
    with pytest.raises(ParacosmError, match="is damaged"):
        read_records(tmp_path)
