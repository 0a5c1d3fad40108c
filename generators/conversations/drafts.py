"""A certified request, as the machine hands it over."""

from __future__ import annotations

from typing import Any, NamedTuple

from paracosm.generators.routines.conversations.agenda import Slot


class Write(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    row: str  # The key of its first row, if that is one word.
    costs: list[str]  # As JSON, for each of the tool's confirmations. One with no cost has an empty text.


class Draft(NamedTuple):
    intent: str
    slot: Slot
    wording: int
    prompt: str
    solution: list[dict[str, Any]]  # As a task of its own.
    withheld: list[str]  # A sentence for each given that the wording leaves out.
    vague_phrase: str  # That of a reference which can be left vague, if any.
    is_users_own: bool
    givens: list[str]  # In words.
    writes: list[Write]
    answer: str
    claimed_field: int  # Its place among the claimable ones, or -1.
    claimed_value: str

    @classmethod
    def read(cls, members: list[Any]) -> Draft:
        members[_SLOT], members[_WRITES] = Slot(members[_SLOT]), [*map(Write._make, members[_WRITES])]
        return cls._make(members)


_SLOT, _WRITES = map(Draft._fields.index, ("slot", "writes"))
