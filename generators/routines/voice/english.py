"""The rules of `english.world`."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from paracosm.grammar.checker.declarations import WorldChecker
from paracosm.grammar.loader import load_files
from paracosm.grammar.program import Function, Tool


@cache
def _tools() -> dict[str, Tool]:
    return WorldChecker(load_files([Path(__file__).with_suffix(".world")])).program.tools


def rule(name: str) -> Function:
    return _tools()[name].function
