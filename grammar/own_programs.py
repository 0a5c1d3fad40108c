"""Loads the rules that the package itself has written in the world language."""

from __future__ import annotations

from pathlib import Path

from paracosm.grammar.checker.declarations import WorldChecker
from paracosm.grammar.loader import load_files
from paracosm.grammar.program import Program


def own_program(path: Path) -> Program:
    return WorldChecker(load_files([path])).program
