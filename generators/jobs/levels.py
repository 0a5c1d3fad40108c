"""What each level of a job has."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from paracosm.grammar.limits import MAX_CLAUSES

Range = tuple[int, int]  # Both ends are included.


class Source(Enum):
    """How the agent comes by the procedure."""

    PROMPT = auto()
    NAMED = auto()  # The prompt says where it lies.
    SEARCH = auto()


@dataclass(frozen=True)
class Level:
    number: int
    records: Range
    clauses: Range  # Those in force that have a condition.
    absent_clauses: int  # How many of those that aren't in force get a record that they would have caught.
    source: Source
    amendments: Range = (0, 0)
    void_amendments: Range = (0, 0)  # Those that don't count.
    forbidden: Range = (0, 0)  # Records whose work a policy forbids, if `like` makes any.
    figures: int = MAX_CLAUSES
    has_prose: bool = False
    has_groups: bool = False


LEVELS = {
    level.number: level
    for level in (
        Level(1, (4, 5), (1, 1), 1, Source.PROMPT, figures=1),
        Level(2, (5, 12), (2, 3), 2, Source.NAMED, forbidden=(0, 1), figures=1),
        Level(3, (12, 25), (3, 5), MAX_CLAUSES, Source.NAMED, (1, 1), forbidden=(0, 1), figures=2),
        Level(4, (20, 40), (4, 6), MAX_CLAUSES, Source.NAMED, (1, 2), (1, 2), (0, 2), has_prose=True),
        Level(
            5,
            (40, 120),
            (5, MAX_CLAUSES),
            MAX_CLAUSES,
            Source.SEARCH,
            (2, 4),
            (2, 3),
            (0, 3),
            has_prose=True,
            has_groups=True,
        ),
    )
}
