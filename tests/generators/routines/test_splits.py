"""On a user's own tables, no request is in two splits."""

import pytest

import paracosm


@pytest.fixture(scope="module")
def universe():
    return paracosm.load("harbour").populate(seed=1, size=1000)


def requests(tasks):
    return {task.prompt for task in tasks} | {(task.intent, task.givens) for task in tasks}


def test_splits_share_no_task(universe):
    options = {"hops": "0-1", "workers": 1}
    train = requests(paracosm.generate(universe, 300, **options))
    test, validation = (requests(paracosm.generate(universe, 30, split=s, seed=2, **options)) for s in ("test", "dev"))
    assert not train & test and not train & validation and not test & validation
    assert train & requests(paracosm.generate(universe, 60, seed=2, **options))


def test_the_order_of_rows_moves_no_task_to_another_split(tmp_path):
    town = paracosm.load("town")
    town.populate(size=60).write(tmp_path / "tables", format="csv")
    options = {"hops": 1, "questions": "attribute", "workers": 1}
    train = {task.prompt for task in paracosm.generate(town.read(tmp_path / "tables"), 100, **options)}
    (table,) = (tmp_path / "tables").glob("*.csv")
    header, *rows = table.read_text(encoding="utf-8").splitlines()
    table.write_text("\n".join([header, *reversed(rows)]), encoding="utf-8")
    test = {task.prompt for task in paracosm.generate(town.read(tmp_path / "tables"), 10, split="test", **options)}
    assert not train & test


def test_another_split_is_refused(universe):
    with pytest.raises(paracosm.ParacosmError, match="train, validation or test, not `extra`"):
        paracosm.generate(universe, 5, split="extra", hops=0, kinds="action", workers=1)
