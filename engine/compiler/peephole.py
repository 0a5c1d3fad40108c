"""Merges neighbouring instructions. Dispatch is most of the machine's time, so each one saved counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Set
from typing import Any

from paracosm.engine.vm.opcodes import Op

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
_MAY_MERGE = {Op.MOVE, Op.IF_IS, Op.IF_IS_NOT}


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
    (op, operands, span), (following, (target, source, *number), _) = first, second
    is_passed_on = operands[:1] == (source,) and op.operands[0] == "r" and source in computed and uses[source] == 2
    if following is not Op.MOVE:
        test = _TESTS_OF.get((op, following))
        return (test, (target, *operands[1:], *number), span) if test and is_passed_on else None
    if is_passed_on and op is not Op.MOVE_TWO:
        return op, (target, *operands[1:]), span
    return (Op.MOVE_TWO, (*operands, target, source), span) if op is Op.MOVE else None
