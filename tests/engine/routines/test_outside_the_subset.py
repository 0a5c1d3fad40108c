"""Python that the machine would run differently is refused, with its place."""

import runpy
from textwrap import indent

import pytest

from paracosm.engine.routines.operands import RoutineError
from tests.engine.routines.machine import run

MODULE = """\
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import cast
from paracosm.engine.routines.definitions import Array, Const, Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import brackets, list_with_room, write
from paracosm.engine.routines.loops import count_to

last = 5

def plain(number):
    return 1 if number == 3 else 0

@routine
def other(number: int) -> int:
    return number

@routine
def specialised(size: Const[int]) -> int:
    return size

@routine
def many(*numbers: int) -> int:
    return 0

@inline
def inlined() -> int:
    return 0

@inline
def bracketed() -> Iterator[int]:
    with brackets("[]"):
        yield 1

@routine
def tested(a: int, text: str, items: list[int], maybe: int | None) -> int:
"""

REFUSED = {
    "a = {1: a}": "can't have a Dict",
    "a = ~a": "can't have a Invert",
    "a = a / 2": "can't have a Div",
    "a = a ** 2": "has no Pow",
    "text = text + 'x'": "has no Add",
    "a = b = 1": "one `=`",
    "b: int": "needs a value",
    "other(**{})": r"can't have `\*\*`",
    "a = text < 'b'": "only numbers have an order",
    "a = [text] == [text]": "can't be compared",
    "a = items in [items]": "`in` looks for",
    "a = text is None": "absent text",
    "a = 1 if maybe else 0": "with `is None`",
    "a = 1 if cast(bool | None, a) else 0": "with `is None`",
    "a = a or text": "differ in type",
    "a = None if a else 1": "put `None` after `else`",
    "items = items[::-1]": "can't have a step",
    "text = text[0]": "take a slice",
    "text = text.upper()": "has no str.upper",
    "items.sort()": "has no list.sort",
    "a = len(cast(Array[int], a))": "has no `len`",
    "a = isinstance(a, int)": "has no `isinstance`",
    "a = any(items)": "generator expression",
    "write(f'{a:03}')": "format or a conversion",
    "write(f'{text!r}')": "format or a conversion",
    "write(f'{items}')": "only texts and numbers",
    "a = 1.5": "can't be a value",
    "a = plain(a)": "reached plain Python",
    "a = (a, 1) == (a + 0, 1)": "reached plain Python",
    "a = 3 in (a, maybe)": "reached plain Python",
    "text = str(a)": "reached plain Python",
    "assert a": "reached plain Python",
    "assert last == 4": "assertion about constants",
    "specialised(a)": "needs `size` at compile time",
    "list_with_room(a)": "needs `items` at compile time",
    "partial(inlined)": "is not a @routine",
    "many(1)\nmany(1, 2)": "with 1 arguments and with 2",
    "b = None\nb = a": "annotate `b`",
    "b = a\nb = text": "both texts and other values",
    "b = count_to(a)": "can't be given a name",
    "b = [k for k in (1, 2)]\nb.append(a)": "compile-time value",
    "b = [k for k in (1, 2) if k < a]": "run-time condition",
    "for b in text:\n    pass": "can't loop over",
    "for k in (1, 2):\n    last = k\nreturn [last for _ in items][0]": "`last` may not be set",
    "for k in (1, 2):\n    if a == k:\n        break\nreturn k": "`k` may not be set",
    "for k in (1, 2):\n    if a == k:\n        b = k\n    other(b)": "`b` may not be set",
    "for k in (1, 2):\n    for b in items:\n        pass\n    other(b)": "`b` may not be set",
    "for k in items:\n    for k in count_to(a):\n        pass\n    other(k)": "`k` may not be set",
    "with a:\n    pass": "takes an intrinsic",
    "with brackets('[]'):\n    return 1": "can't leave a `with`",
    "for k in items:\n    with brackets('[]'):\n        break": "can't leave a `with`",
    "for k in bracketed():\n    break": "can't be inside a `with`",
    "yield 1": "needs an @inline function",
    "with suppress(Fault):\n    a = other(a)": "result is not used",
    "try:\n    inlined()\nexcept Fault:\n    pass": "one call of a @routine",
    "try:\n    other(a)\nexcept Rejection:\n    pass": "one call of a @routine",
    "try:\n    return other(a)\nexcept Fault:\n    pass": "or the assignment of one",
    "try:\n    other(a)\nfinally:\n    pass": "no `finally`",
    "raise Fault": "what an `except … as` caught",
}


@pytest.mark.parametrize("body", REFUSED)
def test_it_is_refused(body, tmp_path):
    path = tmp_path / "module.py"
    path.write_text(MODULE + indent(body, "    ") + "\n", encoding="utf-8")
    module = runpy.run_path(str(path))
    with pytest.raises(RoutineError, match=REFUSED[body]) as caught:
        run(module["tested"], 0, 0, 0, 0)
    places = [f"in {path}:{MODULE.count(chr(10)) + 1 + line}" for line in range(body.count("\n") + 1)]
    assert caught.value.__notes__[-1] in places
