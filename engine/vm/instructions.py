"""What each instruction does. The build makes a function of `step` for each operation, with the others left out.

The interpreter calls those functions, and so does native code for all but its templates' common cases. An instruction
that burns fuel also checks it, so each one starts with no fault and with fuel that isn't negative.
"""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import allocate, append, item_of, length_of, new_list, same_bytes, same_text
from paracosm.engine.vm.input import accept, read_operation
from paracosm.engine.vm.intrinsics import (
    add_overflows,
    address_of,
    below,
    call_address,
    episode_at,
    inline,
    machine_at,
    multiply_overflows,
    subtract_overflows,
    words,
    wrapping_add,
    wrapping_multiply,
)
from paracosm.engine.vm.journal import note_cell, noted, read, record, rollback
from paracosm.engine.vm.lists import list_operation
from paracosm.engine.vm.memo import kept, memo_operation
from paracosm.engine.vm.opcodes import FAILED, GO_ON, LEAVE, SWITCHED, TAKEN, Op
from paracosm.engine.vm.output import output_operation, put_bytes, put_escaped, put_number, put_text
from paracosm.engine.vm.rng import chance_operation
from paracosm.engine.vm.strings import string_operation
from paracosm.engine.vm.structs import FIRST_DAY, HASH_SHIFT, LAST_DAY, NONE, Machine, Status
from paracosm.engine.vm.tables import chain, table_operation
from paracosm.engine.vm.tokens import tokenize


@inline
def _checked(m: Machine, outcome: int) -> int:
    if m.status or m.fuel < 0:
        m.status = m.status or Status.OUT_OF_FUEL.value
        return FAILED
    return outcome


@inline
def _jump_operation(m: Machine, op: int, r: Any, b: int, c: int, d: int) -> int:
    if op == Op.JUMP:
        m.fuel -= 1
        return _checked(m, TAKEN)
    if op == Op.SWITCH:
        return SWITCHED + r[b] if below(r[b], c) else TAKEN
    if op == Op.IF_EQUAL or op == Op.IF_UNEQUAL:
        return int((r[b] == r[c]) == (op == Op.IF_EQUAL))
    if op == Op.IF_LESS:
        return int(r[b] < r[c])
    if op == Op.IF_AT_MOST:
        return int(r[b] <= r[c])
    if op == Op.IF_IS or op == Op.IF_IS_NOT:
        return int((r[b] == c) == (op == Op.IF_IS))
    if op == Op.IF_CELL_IS or op == Op.IF_CELL_IS_NOT:
        return _checked(m, int((read(m, c, r[b]) == d) == (op == Op.IF_CELL_IS)))
    if op == Op.IF_MEMBER_IS or op == Op.IF_MEMBER_IS_NOT:
        return int((words(r[b])[c] == d) == (op == Op.IF_MEMBER_IS))
    if op == Op.IF_RECALLED_IS or op == Op.IF_RECALLED_IS_NOT:
        return int((words(m.context)[b] == c) == (op == Op.IF_RECALLED_IS))
    if op == Op.IF_NONE or op == Op.IF_SOME:
        return int((r[b] == NONE) == (op == Op.IF_NONE))
    if op == Op.IF_SAME_TEXT:
        return _checked(m, int(same_text(m, r[b], r[c]) == d))
    if op == Op.IF_SAME_WORDS:
        size = 8 * length_of(r[b])
        m.fuel -= size >> 6
        equal = size == 8 * length_of(r[c]) and same_bytes(words(r[b])[2], words(r[c])[2], size)
        return _checked(m, int(equal == d))
    if op == Op.FIRST:
        if not length_of(r[c]):
            r[d] = 0
            return TAKEN
        r[b], r[d] = item_of(r[c], 0), 1
        return GO_ON
    if op == Op.COUNT_ONE:
        r[b] = r[c] > 0
        return int(not r[b])
    if op == Op.NEXT:
        if r[d] >= length_of(r[c]):
            return GO_ON
        r[b], r[d] = item_of(r[c], r[d]), r[d] + 1
        m.fuel -= 1
        return _checked(m, TAKEN)
    if op == Op.COUNT_UP:
        if r[b] >= r[c]:
            return GO_ON
        r[b] += 1
        m.fuel -= 1
        return _checked(m, TAKEN)
    return int(accept(m, m.code + b, c))


@inline
def _number_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int) -> None:
    if op == Op.ADD:
        if add_overflows(r[b], r[c]) or wrapping_add(r[b], r[c]) == NONE:
            m.status = Status.OVERFLOW
        else:
            r[a] = wrapping_add(r[b], r[c])
    elif op == Op.ADD_DAYS:
        if FIRST_DAY <= wrapping_add(r[b], r[c]) <= LAST_DAY:
            r[a] = wrapping_add(r[b], r[c])
        else:
            m.status = Status.OUT_OF_CALENDAR
    elif op == Op.SUBTRACT:
        if subtract_overflows(r[b], r[c]) or wrapping_add(r[b], -r[c]) == NONE:
            m.status = Status.OVERFLOW
        else:
            r[a] = wrapping_add(r[b], -r[c])
    elif op == Op.MULTIPLY:
        if multiply_overflows(r[b], r[c]) or wrapping_multiply(r[b], r[c]) == NONE:
            m.status = Status.OVERFLOW
        else:
            r[a] = wrapping_multiply(r[b], r[c])
    elif op == Op.DIVIDE or op == Op.MODULO:
        if r[c] == 0:
            m.status = Status.DIVIDED_BY_ZERO
        else:
            r[a] = r[b] // r[c] if op == Op.DIVIDE else r[b] % r[c]
    elif op == Op.HASH_OF:
        r[a] = r[b] >> HASH_SHIFT
    elif not b <= r[a] <= c:
        m.status = Status.OUT_OF_CALENDAR


@inline
def _memory_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    if op == Op.LOAD:
        r[a] = read(m, c, r[b])
    elif op == Op.NOTE:
        record(m, note_cell(c, r[a]), r[b])
    elif op == Op.NOTED:
        r[a] = noted(m, c, r[b])
    elif op == Op.KEPT:
        r[a] = kept(m, r[b], c)
    elif op == Op.CHAIN:
        r[a] = chain(m, r[b], c, d)
    elif op == Op.ALLOCATE:
        r[a] = allocate(m, b)
    elif op == Op.NEW_LIST:
        r[a] = new_list(m, b)
    elif op == Op.APPEND:
        append(m, r[a], r[b])
    else:
        position = r[c] + length_of(r[b]) if r[c] < 0 else r[c]
        if below(position, length_of(r[b])):
            r[a] = item_of(r[b], position)
        else:
            m.status = Status.BAD_INDEX


@inline
def _move_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    """None of these can fail."""
    if op == Op.CONSTANT:
        r[a] = c << 32 | b & 0xFFFFFFFF
    elif op == Op.MOVE:
        r[a] = r[b]
    elif op == Op.MOVE_TWO:
        r[a] = r[b]
        r[c] = r[d]
    elif op == Op.MEMBER:
        r[a] = words(r[b])[c]
    elif op == Op.SET_MEMBER:
        words(r[a])[c] = r[b]
    elif op == Op.RECALL:
        r[a] = words(m.context)[b]
    elif op == Op.GET:
        r[a] = words(address_of(m))[b]
    elif op == Op.SET:
        words(address_of(m))[b] = r[a]
    else:
        r[a] = b


@inline
def _call_operation(m: Machine, op: int, frame: int, a: int, b: int, c: int, d: int) -> int:
    r = words(frame)
    if op == Op.CALL or op == Op.CALL_AT:
        m.fuel -= 1
        if m.fuel >= 0:
            r[c] = r[d]
            if call_address(m.execute, address_of(m), m.code + (b if op == Op.CALL else r[b]), frame + 8 * c):
                return LEAVE
            r[a] = m.result
    elif op == Op.ATTEMPT:
        checkpoint, out_top, in_past = episode_at(m.episode).entries, m.out_top, m.in_past
        m.checkpoint = checkpoint
        r[a] = call_address(m.execute, address_of(m), m.code + r[b], frame + 8 * c)
        if r[a] >= d:
            return LEAVE
        if r[a]:
            rollback(m, checkpoint)
            m.status, m.out_top, m.in_past = Status.OK, out_top, in_past
            m.dirty = episode_at(m.episode).setup_dirty if in_past else episode_at(m.episode).dirty
    elif op == Op.RETURN:
        m.result = r[a]
        return LEAVE
    elif op == Op.FAIL:
        m.status = a
    elif r[a]:
        m.status = r[a]
        return LEAVE
    return _checked(m, GO_ON)


@inline
def _put_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    has_room = put_bytes(m, m.code + a, b)
    if op == Op.PUT_TEXT:
        put_text(m, r[c])
    elif op == Op.PUT_ESCAPED or op == Op.PUT_CELL:
        put_escaped(m, read(m, d, r[c]) if op == Op.PUT_CELL else r[c])
    elif op == Op.PUT_NUMBER and has_room:
        put_number(m, r[c], d)


def step(op: int, machine: int, frame: int, a: int, b: int, c: int, d: int) -> int:
    """Do one instruction, and give its outcome."""
    m: Machine = machine_at(machine)
    r = words(frame)
    if op < Op.JUMP:
        _move_operation(m, op, r, a, b, c, d)
        return GO_ON
    if op < Op.ADD:
        return _jump_operation(m, op, r, b, c, d)
    if op < Op.LOAD:
        _number_operation(m, op, r, a, b, c)
    elif op < Op.CALL:
        _memory_operation(m, op, r, a, b, c, d)
    elif op < Op.PUT:
        return _call_operation(m, op, frame, a, b, c, d)
    elif op < Op.PUT_DATE:
        _put_operation(m, op, r, a, b, c, d)
    elif op < Op.STORE:
        output_operation(m, op, r, a, b, c, d)
    elif op < Op.SET_ITEM:
        table_operation(m, op, r, a, b, c, d)
    elif op < Op.TEXT_ORDER:
        list_operation(m, op, r, a, b, c, d)
    elif op < Op.TOKENIZE:
        string_operation(m, op, r, a, b, c, d)
    elif op < Op.OPEN:
        r[a] = tokenize(m, r[b], r[c], r[d])
    elif op < Op.KEEP:
        read_operation(m, op, r, a, b, c)
    elif op < Op.BETWEEN:
        memo_operation(m, op, r, a, b, c)
    else:
        chance_operation(m, op, r, a, b, c, d)
    return _checked(m, GO_ON)
