"""Changing a text's letter case, through a table of code points."""

from __future__ import annotations

import array
import re
from collections.abc import Callable
from functools import cache

from paracosm.engine.compiler.assembler import Assembler
from paracosm.engine.text.characters import PLAIN
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import CASED_CODE_POINTS

_BLOCK = 128  # Most blocks of code points have no letter with a case, and are passed over whole.


@cache
def _case_table(convert: Callable[[str], str]) -> array.array[int]:
    """Letters that would become two, as ß does in upper case, are left alone."""
    table = array.array("I", range(CASED_CODE_POINTS))
    letters = table.tobytes().decode("utf-32", "surrogatepass")
    for start in range(0, CASED_CODE_POINTS, _BLOCK):
        block = letters[start : start + _BLOCK]
        if convert(block) != block:
            for point, letter in enumerate(block, start):
                if len(changed := convert(letter)) == 1:
                    table[point] = ord(changed)
    return table


def _folded(letter: str) -> str:
    return letter.lower().translate(PLAIN)


def plain_spaces(text: str) -> str:
    return re.sub(r"\s", " ", text)


CONVERSIONS = (str.lower, str.upper, plain_spaces, _folded)


def table_address(convert: Callable[[str], str]) -> int:
    return _case_table(convert).buffer_info()[0]


def change_case(a: Assembler, text: int, convert: Callable[[str], str]) -> int:
    return a.compute(Op.CHANGE_CASE, text, a.constant(table_address(convert)))


def fold(a: Assembler, text: int) -> int:
    return change_case(a, text, _folded)
