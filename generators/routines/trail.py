"""Marks that a draw leaves as it goes, from which `explain` tells why it was dropped.

They are compiled only into the copy of a world's code that is made for tracing, so generation runs none of them.
"""

from __future__ import annotations

from collections.abc import Sequence

from paracosm.engine.routines.definitions import Value, Word, inline
from paracosm.engine.routines.intrinsics import array_of, digest_of_changes, write, writing
from paracosm.engine.routines.world_access import Givens, arguments_as_json, write_json
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.structs import Candidate
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Tool
from paracosm.grammar.types import INT, JSON, TEXT, Entity, Type


def _number_of(analysis: WorldAnalysis, topic: str, subject: object) -> int:
    assert analysis.marks is not None
    analysis.marks.append((topic, subject))
    return len(analysis.marks) - 1


def _has_keyless_rows(type_: Type) -> bool:
    return any(isinstance(part, Entity) and not part.keys for part in types.parts(type_))


@inline
def write_value(value: Word, type_: Type) -> None:
    """As JSON. A row is its key or, if it has none, its number."""
    write_json(value, type_, _has_keyless_rows(type_))


@inline
def write_givens(intent: Intent, givens: Givens, count: int) -> None:
    """The first few, with commas between them."""
    for position in range(count):
        if position:
            write(",")
        write_value(givens[position], intent.givens[position].variable.type)


@inline
def mark(topic: str, subject: object = None, value: Word = 0, type_: Type | None = None) -> None:
    """`subject` is anything that is known at compile time. `value` is kept if it has a type."""
    if analysis.marks is not None:
        with writing() as entry:
            write(f"[{_number_of(analysis, topic, subject)},")
            if type_ is None:
                write("null")
            else:
                write_value(value, type_)
            write("]")
        context.trail.append(entry)


@inline
def mark_givens(topic: str, intent: Intent, givens: Givens, count: int | None = None) -> None:
    if analysis.marks is not None:
        with writing() as values:
            write("[")
            write_givens(intent, givens, len(intent.givens) if count is None else count)
            write("]")
        mark(topic, None, values, JSON)


@inline
def mark_call(topic: str, tool: Tool, arguments: Sequence[Value]) -> None:
    if analysis.marks is not None:
        mark(topic, tool, arguments_as_json(tool, arguments), JSON)


@inline
def mark_request(candidate: Candidate) -> None:
    if analysis.marks is not None:
        mark("request", None, array_of(candidate.prompt, candidate.withheld), types.Struct((TEXT, TEXT)))


@inline
def mark_candidate(intent: Intent, candidate: Candidate) -> None:
    """The one that is checked, of the several that may have been drawn."""
    if analysis.marks is not None:
        mark_givens("givens", intent, candidate.givens)
        mark_request(candidate)
        mark("solution", None, candidate.calls, analysis.calls)


@inline
def mark_state(topic: str) -> None:
    """Equal states leave equal marks."""
    if analysis.marks is not None:
        mark(topic, None, digest_of_changes(), INT)
