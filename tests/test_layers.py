"""Imports run one way, and the package installs as one."""

import ast
import re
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


def test_no_private_name_of_a_library_is_imported_or_read_from_its_module():
    found = []
    for path in (path for each in LAYERS.values() for path in (ROOT / each).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        foreign = {
            alias.asname or alias.name.partition(".")[0]
            for node in nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
            if is_of_a_library(getattr(node, "module", alias.name))
        }
        read = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute) and node.attr[0] == "_"]
        used = [*filter(is_of_a_library, imports(path)), *(name for name in read if name.partition(".")[0] in foreign)]
        found += [(path.name, name) for name in used if re.search(r"\._(?!_)", name)]
    assert not found


def is_of_a_library(name):
    return name.partition(".")[0] not in {"paracosm", *sys.stdlib_module_names}


def test_every_public_name_is_documented():
    page = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    assert [name for name in paracosm.__all__ if getattr(paracosm, name).__name__ not in page] == []


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, paracosm.cli; print({'numba', 'numpy', 'pyarrow', 'faker'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
