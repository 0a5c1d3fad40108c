"""Checks `format` declarations, and the formats that built-ins are given."""

from __future__ import annotations

import datetime
from itertools import pairwise

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, time_formats, types
from paracosm.grammar.diagnostics import Span, mistake
from paracosm.grammar.program import Program
from paracosm.grammar.types import DATE, DATETIME, TIME, Type

_DAY, _CLOCK = {"year": "%Y", "month": "%m", "day": "%d"}, {"hour": "%H", "minute": "%M"}
_NEEDED: dict[Type, dict[str, str]] = {DATE: _DAY, TIME: _CLOCK, DATETIME: _DAY | _CLOCK}
_FOREIGN: dict[Type, set[str]] = {DATE: {*_CLOCK, "second", "clock hour", "half"}, TIME: {*_DAY, "weekday"}}
_INSTEAD = {
    "%f": "fractions of a second aren't kept, so write the zeros out: `%S.000`",
    "%z": "write the zone out: `Z` or `+01:00`",
    "%Z": "write the zone out: `UTC`",
    "%s": 'write "epoch seconds"',
}
_LONGEST = 100


def declared(program: Program, node: s.Format, name: str) -> types.Formatted:
    type_ = _type_of(node, name)
    if (offset := time_formats.offset_of(type_)) is not None:
        zone = str(datetime.timezone(offset))
        if program.zone not in ("", zone):
            fix = "a world has one clock, so give its formats one zone"
            raise mistake(f"this format is in {zone}, but another is in {program.zone}", node.form.span, fix)
        program.zone = zone
    return type_


def _type_of(node: s.Format, name: str) -> types.Formatted:
    base = next((each for each in _NEEDED if str(each) == node.base.text), None)
    if base is None:
        fix = 'write `format Timestamp: datetime "%Y-%m-%d %H:%M:%S"`'
        raise mistake("only a date, a time or a datetime has a format", node.base.span, fix)
    form = templates.plain(node.form)
    if form in time_formats.EPOCHS and base == DATETIME:
        return types.Formatted(name, base, form)
    require_readable(form, base, node.form.span)
    if '"' in form or "\\" in form or not form.isprintable():
        raise mistake("a format can't hold quotes, backslashes or control characters", node.form.span, "remove them")
    return types.Formatted(name, base, form, base == DATETIME and "second" not in time_formats.parts_in(form))


def require_writable(form: str, base: Type, span: Span) -> None:
    if len(form) > _LONGEST:
        raise mistake(f"a format has at most {_LONGEST} characters", span, "shorten it")
    try:
        foreign = time_formats.parts_in(form) & _FOREIGN.get(base, set())
    except ValueError as error:
        fix = _INSTEAD.get(str(error), f"the codes are {' '.join(sorted(time_formats.CODES))}")
        raise mistake(f"there is no code `{error}`", span, fix) from None
    if foreign:
        raise mistake(f"a {base} has no {min(foreign)}", span, "remove its code, or use a datetime")


def require_readable(form: str, base: Type, span: Span) -> None:
    require_writable(form, base, span)
    for part, code in _NEEDED[base].items():
        if part not in time_formats.parts_in(form):
            fix = f'add `{code}`, as in "{time_formats.form_of(base)}"' + "; `%I` needs `%p`" * (part == "hour")
            raise mistake(f"this format doesn't give the {part}", span, fix)
    pieces = time_formats.pieces(form)
    for piece, following in pairwise(pieces):
        is_digit = following[0].isdigit() if isinstance(following, str) else not following.words
        if isinstance(piece, time_formats.Code) and not piece.is_padded and is_digit:
            raise mistake(f"nothing shows where the {piece.part} ends", span, "put a mark after it, or pad it")
