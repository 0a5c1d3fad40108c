"""Where the compiled machine and the parser's tables are kept. tests/test_install.py has the first run itself."""

import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from paracosm.engine.vm import loader
from paracosm.grammar import parser


def test_without_a_home_nothing_is_kept_in_the_working_folder(monkeypatch):
    for name in ("HOME", "PARACOSM_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert [folder.name for folder in loader.cache_folders()] == ["__pycache__"]


def test_a_cache_that_cannot_be_written_is_named(monkeypatch, capsys):
    monkeypatch.setenv("PARACOSM_CACHE", f"{os.devnull}/cache")
    loader._keep("machine.o", b"content")
    assert "set PARACOSM_CACHE" in capsys.readouterr().err


def test_the_build_imports_nothing_from_the_working_folder_or_the_scripts(monkeypatch, tmp_path):
    work, scripts, libraries = (tmp_path.resolve() / name for name in ("work", "scripts", "libraries"))
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setattr(sys.modules["__main__"], "__file__", str(scripts / "train.py"), raising=False)
    monkeypatch.setattr(sys, "path", [str(scripts), "", ".", str(work), str(libraries)])
    assert loader._import_path()[:-1] == [str(libraries)]


def test_python_m_imports_nothing_from_the_working_folder(tmp_path):
    for name in ("random", "numpy", "typer", "json"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('it was run')\n")
    command = [sys.executable, "-m", "paracosm", "query", "town", "len(Person)"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout == "200\n"


@pytest.mark.parametrize("damage", [lambda kept: kept[:1000], lambda kept: kept[:999] + bytes(9) + kept[1008:]])
def test_damaged_tables_of_the_parser_are_rebuilt(monkeypatch, tmp_path, damage):
    for name in ("parser.py", "world.lark"):
        shutil.copy(Path(parser.__file__).with_name(name), tmp_path)
    monkeypatch.setattr(parser, "__file__", str(tmp_path / "parser.py"))

    def parsed():
        return parser._lark.__wrapped__().parse("tool f() -> int:\n    return 1 + 2\n", start="file")

    expected = parsed()
    (kept,) = (tmp_path / "__pycache__").iterdir()
    kept.write_bytes(damaged := damage(kept.read_bytes()))
    assert parsed() == expected and kept.read_bytes() != damaged
    monkeypatch.setattr(parser.Lark, "save", None)  # From now on they are loaded.
    assert parsed() == expected
