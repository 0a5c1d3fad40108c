"""This very Paracosm, as files that an image can install. No registry has it."""

from __future__ import annotations

import importlib
import os
from importlib import metadata
from pathlib import Path

from paracosm.grammar.diagnostics import ParacosmError

# In a checkout these lie beside the package's folder. A dataset has its own worlds, so none is copied.
_PACKAGES = ("", ".adapters", ".engine", ".generators", ".grammar", ".training")
_SUFFIXES = (".py", ".lark", ".txt", ".world", ".jinja", ".toml", ".css", ".js", ".md")


def _distribution() -> metadata.Distribution:
    try:
        return metadata.distribution("paracosm")
    except metadata.PackageNotFoundError:
        raise ParacosmError("this export needs Paracosm to be installed: run pip install . in its clone") from None


def requirements(extra: str) -> list[str]:
    split = (line.partition(";") for line in _distribution().requires or ())
    return [name.strip() for name, _, marker in split if marker.strip() in ("", f'extra == "{extra}"')]


def files() -> dict[str, bytes]:
    licence = _distribution().read_text("licenses/LICENSE")
    found = {"LICENSE": licence.encode()} if licence else {}
    for package in (f"paracosm{name}" for name in _PACKAGES):
        root = Path(importlib.import_module(package).__path__[0])
        for folder, _, names in os.walk(root):
            for path in (Path(folder, name) for name in names if name.endswith(_SUFFIXES)):
                name = f"{package.replace('.', '/')}/{path.relative_to(root).as_posix()}"
                if "/__pycache__/" not in name and not name.startswith("paracosm/worlds/"):
                    found[name] = path.read_bytes()
    return found | {"paracosm/worlds/__init__.py": b""}
