"""Routines are typed, and raw instructions stay in the compiler."""

import ast

import pytest

from tests.support.paths import ROOT

MISTYPED = """\
from paracosm.engine.routines.definitions import Struct, inline, routine

class Row(Struct):
    name: str

@inline
def double(number: int) -> int:
    return 2 * number

@routine
def wrong(row: Row) -> int:
    return double(row.name) + row.size

wrong(1)
"""


@pytest.mark.parametrize("folder", ["generators", "engine/scoring"])
def test_no_raw_opcode_is_used(folder):
    names = {
        (path.name, node.name if isinstance(node, ast.alias) else node.attr)
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.alias | ast.Attribute)
    }
    assert names and not [each for each in names if each[1] == "Op"]


def test_mypy_sees_through_the_decorators(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    # Only the declarations are read, since the compiler and its libraries would take a minute.
    declarations = (ROOT / "engine/routines/definitions.py").read_text(encoding="utf-8")
    (tmp_path / "definitions.py").write_text(declarations, encoding="utf-8")
    (tmp_path / "mistyped.py").write_text(MISTYPED.replace("paracosm.engine.routines.", ""), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    report, _, _ = api.run(["--config-file=", "--follow-imports=skip", "definitions.py", "mistyped.py"])
    found = [(line.split(":")[1], line.rpartition(" ")[2]) for line in report.splitlines() if "mistyped.py:" in line]
    assert found == [("12", "[arg-type]"), ("12", "[attr-defined]"), ("14", "[arg-type]")]
