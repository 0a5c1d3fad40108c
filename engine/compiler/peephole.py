"""Merges neighbouring instructions. Each one saved spares a register, and the interpreter a call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Set
from typing import Any

from paracosm.engine.vm.opcodes import Match, Op

Line = tuple[Op, tuple[Any, ...], Any]  # With its operands and its span.

_TESTS_OF = {
    (Op.LOAD, Op.IF_IS): Op.IF_CELL_IS,
    (Op.LOAD, Op.IF_IS_NOT): Op.IF_CELL_IS_NOT,
    (Op.MEMBER, Op.IF_IS): Op.IF_MEMBER_IS,
    (Op.MEMBER, Op.IF_IS_NOT): Op.IF_MEMBER_IS_NOT,
    (Op.RECALL, Op.IF_IS): Op.IF_RECALLED_IS,
    (Op.RECALL, Op.IF_IS_NOT): Op.IF_RECALLED_IS_NOT,
}
_REGISTERS = {op: [at for at, kind in enumerate(op.operands) if kind == "r"] for op in Op}
_GIVE_RESULTS = {op for op in Op if op.operands.startswith("r")} - {Op.MOVE_TWO}
_MAY_MERGE = {Op.MOVE, Op.IF_IS, Op.IF_IS_NOT, Op.TEXT_MATCH}


class Label:
    position = 0


def tidied(lines: list[Any], computed: Set[int]) -> list[Line]:
    """The instructions, with labels resolved. Only a register in `computed` may be done without."""
    uses = Counter([line[1][at] for line in lines if type(line) is tuple for at in _REGISTERS[line[0]]])
    kept: list[Line] = []
    boundary = 0
    for line in lines:
        if type(line) is Label:
            line.position = boundary = len(kept)
        elif line:
            merged = line[0] in _MAY_MERGE and len(kept) > boundary and _merged(kept[-1], line, computed, uses)
            if merged:
                kept[-1] = merged
            else:
                kept.append(line)
    return kept


def _merged(first: Line, second: Line, computed: Set[int], uses: Counter[Any]) -> Line | None:
    op, operands, span = first
    following, (target, source, *number), _ = second
    is_passed_on = op in _GIVE_RESULTS and operands[0] == source and source in computed and uses[source] == 2
    if following is Op.TEXT_MATCH:
        is_search = is_passed_on and op is Op.CHANGE_CASE and number[1] == Match.ANYWHERE
        return (Op.CHANGED_HOLDS, (target, *operands[1:], number[0]), span) if is_search else None
    if number:  # The second is a test, and otherwise a MOVE.
        test = is_passed_on and _TESTS_OF.get((op, following))
        return (test, (target, *operands[1:], *number), span) if test else None
    if is_passed_on:
        return op, (target, *operands[1:]), span
    return (Op.MOVE_TWO, (*operands, target, source), span) if op is following else None
