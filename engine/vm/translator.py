"""Turns a routine's bytecode into native code, by copying a template for each instruction and filling in its blanks.

The usual paths go in one section and the slow ones in another, so that what runs lies close together.
"""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.intrinsics import below, encoding_at, halves, helper, line_at, octets, words
from paracosm.engine.vm.opcodes import BLANKS, ENTRANCE_BYTES, HEADER_BYTES, INSTRUCTION_BYTES, Blank, Op, Part
from paracosm.engine.vm.structs import ENCODING_BYTES, LINE_BYTES


@helper
def _copy(table: int, template: int, blanks: Any, section: int, offset: int) -> int:
    """Give the offset after the template. With no section, it only measures. It may write 16 bytes too many."""
    for address in range(table + words(table)[template], table + words(table)[template + 1], LINE_BYTES):
        line = line_at(address)
        value = line.scale * blanks[line.blank] + line.addend
        form = encoding_at(address + LINE_BYTES - ENCODING_BYTES * (1 if below(value + 128, 256) else 2))
        start = section + offset
        offset += form.size
        if section:
            words(start)[0], words(start)[1] = form.first, form.second
            if line.blank >= Blank.SLOW:
                value -= section + offset
            if form.blank_size == 4:
                halves(start + form.blank_at)[0] = value
            elif form.blank_size:
                octets(start + form.blank_at)[0] = value
    return offset


def translate(table: int, function: int, length: int, scratch: int, usual: int, slow: int) -> int:
    """It runs twice: with 0 for both sections, to note in `scratch` where each instruction goes, and then to write.

    `scratch` is a word for each blank, and then each instruction's offset in both sections, ending with their sizes.
    """
    header, blanks, places = halves(function), words(scratch), words(scratch + 8 * BLANKS)
    blanks[Blank.A.value], blanks[Blank.NEXT.value], blanks[Blank.SLOW.value] = header[0], usual + ENTRANCE_BYTES, slow
    _copy(table, Part.ENTRANCE, blanks, usual, 0)
    usual_top = _copy(table, Part.BEGIN, blanks, usual, ENTRANCE_BYTES)
    for at in range(0, header[3], 2):
        blanks[Blank.A.value], blanks[Blank.B.value] = header[2] + at, header[1] - 8 * (header[3] - at)
        usual_top = _copy(table, Part.TWO_CONSTANTS, blanks, usual, usual_top)
    stop = _copy(table, Part.NO_STACK, blanks, 0, 0)
    leave = _copy(table, Part.STOP, blanks, 0, stop)
    blanks[Blank.STOP.value], blanks[Blank.LEAVE.value] = slow + stop, slow + leave
    _copy(table, Part.NO_STACK, blanks, slow, 0)
    _copy(table, Part.STOP, blanks, slow, stop)
    slow_top = _copy(table, Part.LEAVE, blanks, slow, leave)
    for at in range(length):
        offset = HEADER_BYTES + at * INSTRUCTION_BYTES
        instruction = halves(function + offset)
        op = instruction[0]
        for operand in range(4):
            blanks[operand] = instruction[1 + operand]
        blanks[Blank.HERE.value] = header[1] + offset
        blanks[Blank.SLOW.value], blanks[Blank.NEXT.value] = slow + slow_top, usual + places[2 * at + 2]
        if Op.JUMP <= op <= Op.ACCEPT:
            blanks[Blank.JUMP.value] = usual + places[2 * (at + 1 + instruction[1] // INSTRUCTION_BYTES)]
        places[2 * at], places[2 * at + 1] = usual_top, slow_top
        usual_top = _copy(table, 2 * op, blanks, usual, usual_top)
        slow_top = _copy(table, 2 * op + 1, blanks, slow, slow_top)
    places[2 * length], places[2 * length + 1] = usual_top, slow_top
    return 0
