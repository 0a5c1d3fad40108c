"""Imports run one way, and the package installs as one."""

import ast
import subprocess
import sys
import tomllib

import pytest

import paracosm
from tests.support.paths import ROOT

LAYERS = {
    "grammar": "grammar",
    "engine": "engine",
    "generators": "generators",
    "adapters": "adapters",
    "training": "training",
    "cli": "paracosm/cli",
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    above = list(LAYERS)[list(LAYERS).index(layer) + 1 :]
    banned = tuple([f"{name}." for name in LAYERS] + [f"paracosm.{name}." for name in above])
    found = {(path.name, name) for path in (ROOT / LAYERS[layer]).rglob("*.py") for name in imports(path)}
    assert found and not [each for each in found if f"{each[1]}.".startswith(banned)]


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for each in LAYERS.values() for path in (ROOT / each).rglob("*.py")}
    assert {"paracosm." + ".".join(folder.parts).removeprefix("paracosm.") for folder in folders} <= set(listed)


def test_every_public_name_is_documented():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in paracosm.__all__ if getattr(paracosm, name).__name__ not in page] == []


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, paracosm.cli; print({'numba', 'numpy', 'pyarrow', 'faker'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
