"""The rules of `english.world`."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from paracosm.grammar.own_programs import own_program
from paracosm.grammar.program import Function, Tool


@cache
def _tools() -> dict[str, Tool]:
    return own_program(Path(__file__).with_suffix(".world")).tools


def rule(name: str) -> Function:
    return _tools()[name].function
