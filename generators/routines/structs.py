"""A task, as it is held on the machine while it is drawn and checked."""

from __future__ import annotations

from typing import TypeAlias

from paracosm.engine.routines.definitions import Array, Struct
from paracosm.engine.routines.world_access import Givens

MAX_SOLUTION_CALLS = 100


class PathNode(Struct):
    """The rows that one hop of a reference reaches. A filter's value is the one that those rows have."""

    hop: int  # By its number in the world's HopGraph, as the filter is.
    filter: int | None
    rows: list[int]


Path: TypeAlias = list[PathNode]  # From the row that the prompt names to the rows that it means.
Users: TypeAlias = Array[int]  # A row for each entity that has a user.


class Reference(Struct):
    given: int
    path: Path


class SolutionCall(Struct):
    tool: int
    arguments: str


class Candidate(Struct):
    """All but the last three members are what a dataset stores."""

    givens: Givens
    users: Users
    references: list[Reference]
    wording: int
    seed: int
    prompt: str
    withheld: str
    calls: list[SolutionCall]
    finish: str  # Its arguments, as JSON.
    identity: int
    phrases: list[str]  # Of its references.
