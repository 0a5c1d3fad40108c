"""Whether what the agent is told gives a value in words: "December 7", "3 pm", or one of the author's terms."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import cast

from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import has_words, lower_case
from paracosm.engine.routines.world_access import run
from paracosm.generators.routines.context import analysis, context
from paracosm.grammar.own_programs import own_program
from paracosm.grammar.program import Function, Program
from paracosm.grammar.time_formats import DAY
from paracosm.grammar.types import DATE, DATETIME, TIME, Basic, Type, plain


@cache
def _rules() -> dict[str, Function]:
    tools = own_program(Path(__file__).with_suffix(".world")).tools
    return {name: tool.function for name, tool in tools.items()}


def _rule_for(type_: Type) -> Function | None:
    return _rules().get(f"told_{plain(type_)}") if isinstance(type_, Basic) else None


def _terms_for(program: Program, type_: Type) -> list[Function]:
    return [term for term in program.terms if plain(term.parameters[0].type) == plain(type_)]


@inline
def is_meant_by_a_term(value: Value, type_: Type) -> bool:
    for term in _terms_for(analysis.program, type_):
        for phrase in cast(list[str], run(term, value)):
            if has_words(lower_case(context.told), lower_case(phrase)):
                return True
    return False


@routine
def is_in_words(type_: Type, value: Value) -> bool:
    rule = _rule_for(type_)
    if rule and run(rule, lower_case(context.told), value):
        return True
    if plain(type_) == DATETIME and value % 60 == 0 and is_in_words(DATE, value // DAY):  # noqa: SIM102
        if value % DAY == 0 or is_in_words(TIME, value % DAY // 60):
            return True
    return is_meant_by_a_term(value, type_)


@inline
def is_respelled(text: str) -> bool:
    """As "won" is for `Won`, and "in progress" for `in_progress`."""
    return bool(run(_rules()["respelled"], lower_case(context.told), text))


@inline
def is_timestamp_in_words(text: str) -> bool:
    return bool(run(_rules()["timestamp"], lower_case(context.told), text))
