"""Writes a date as people do, such as "3 March" or "tomorrow", and finds one that was so written."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Const, Value, inline, routine
from paracosm.engine.routines.intrinsics import has_words, mix, write
from paracosm.engine.routines.world_access import as_words, run, write_words
from paracosm.generators import question_forms
from paracosm.generators.routines.context import analysis, context, is_in_workflow
from paracosm.generators.routines.voice.english import rule
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Program
from paracosm.grammar.types import DATE, Type

_STYLES = 60  # As `spell` reads them.
_AS_ISO = 8  # One request in so many.
_STREAM = 2


def _may_spell(program: Program, intent: Intent) -> bool:
    """A search of articles finds a date only as they write it."""
    return not program.articles and (bool(program.users) or not question_forms.is_generated(intent))


@inline
def choose_style(intent: Intent, seed: int) -> None:
    """One for a whole request, and the same for a twin. A conversation holds dates back by their ISO form."""
    context.date_style, context.keeps_year = 0, False
    if _may_spell(analysis.program, intent) and context.wordings is None:
        is_later_step = is_in_workflow() and len(context.steps) > 0
        drawn = mix(context.steps[0].candidate.seed if is_later_step else seed, _STREAM)
        if drawn % _AS_ISO:
            context.date_style = 1 + drawn // _AS_ISO % _STYLES


@routine
def spell(value: Value, before: str, may_be_relative: bool) -> str:
    if not context.date_style:
        return f"{before}{as_words(value, DATE)}"
    return cast(str, run(rule("spell"), value, context.date_style, before, may_be_relative, context.keeps_year))


@inline
def spell_in_hole(
    before: Const[str], may_be_relative: Const[bool], keeps_year: Const[bool], value: Value, words: str
) -> str:
    """The hole's `words` stay if they are a phrase that an earlier step lends."""
    if keeps_year:
        context.keeps_year = True
    return spell(value, before, may_be_relative) if words == as_words(value, DATE) else f"{before}{words}"


@inline
def write_value(value: Value, type_: Type, before: str, may_be_relative: bool) -> None:
    """A field's value in a reference. A row may be of any year, so a date gives its own, and so do those after it."""
    if types.required(type_) == DATE and cast(int | None, value) is not None:
        context.keeps_year = True
        write(spell(value, before, may_be_relative))
    else:
        write(before)
        write_words(value, type_)


@routine
def is_spelled(value: Value) -> bool:
    """Whether what the agent is told has this date as `spell` might write it."""
    return bool(run(rule("has_date"), context.told, value))


@routine
def gives_away(words: str) -> bool:
    """Whether what the agent is told has these words, or the date for which they stand."""
    if has_words(context.told, words):
        return True
    # Older datasets were not held to this.
    if context.is_stored or len(words) != 10 or words[4:5] != "-" or words[7:8] != "-":
        return False
    return bool(run(rule("has_iso_date"), context.told, words))
