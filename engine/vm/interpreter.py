"""The loop that runs one function. A call runs it again, which is safe because the language has no recursion."""

from __future__ import annotations

from paracosm.engine.vm.heap import allocate, append, copy_chunks, item_of, length_of, new_list, same_bytes, same_text
from paracosm.engine.vm.input import accept, read_operation
from paracosm.engine.vm.intrinsics import (
    add_overflows,
    below,
    call_address,
    episode_at,
    halves,
    jump,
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
from paracosm.engine.vm.opcodes import HEADER_BYTES, INSTRUCTION_BYTES, Op
from paracosm.engine.vm.output import output_operation, put_bytes, put_escaped, put_number, put_text
from paracosm.engine.vm.rng import chance_operation
from paracosm.engine.vm.strings import string_operation
from paracosm.engine.vm.structs import FIRST_DAY, HASH_SHIFT, LAST_DAY, NONE, Machine, Status
from paracosm.engine.vm.tables import chain, table_operation
from paracosm.engine.vm.tokens import tokenize


def execute(machine: int, function: int, frame: int) -> int:
    """Give the status; the value is left in `result`."""
    m: Machine = machine_at(machine)
    r = words(frame)
    if frame + 8 * halves(function)[0] > m.stack_end:
        m.status = Status.OUT_OF_MEMORY
        return m.status
    pc = function + HEADER_BYTES
    constants = halves(function)[3]
    copy_chunks(frame + 8 * halves(function)[2], function - 8 * constants, 8 * constants)
    while True:
        here, instruction = pc, halves(pc)
        op, a, b, c = instruction[0], instruction[1], instruction[2], instruction[3]
        pc += INSTRUCTION_BYTES
        # Instructions that can't fail `continue`; the rest reach the check at the bottom.
        if op == Op.CONSTANT:
            r[a] = c << 32 | b & 0xFFFFFFFF
            continue
        elif op == Op.MOVE:
            r[a] = r[b]
            continue
        elif op == Op.MOVE_TWO:
            r[a] = r[b]
            r[c] = r[instruction[4]]
            continue
        elif op == Op.JUMP:
            pc = jump(pc + a)
            m.fuel -= 1
        elif op == Op.SWITCH:
            if 0 <= r[b] < c:
                pc += r[b] * INSTRUCTION_BYTES
                pc = jump(pc + INSTRUCTION_BYTES + halves(pc)[1])
            else:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_EQUAL:
            if r[b] == r[c]:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_UNEQUAL:
            if r[b] != r[c]:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_LESS:
            if r[b] < r[c]:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_AT_MOST:
            if r[b] <= r[c]:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_IS:
            if r[b] == c:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_IS_NOT:
            if r[b] != c:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_CELL_IS or op == Op.IF_CELL_IS_NOT:
            if (read(m, c, r[b]) == instruction[4]) == (op == Op.IF_CELL_IS):
                pc = jump(pc + a)
            if not m.in_past:
                continue
        elif op == Op.IF_MEMBER_IS:
            if words(r[b])[c] == instruction[4]:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_MEMBER_IS_NOT:
            if words(r[b])[c] != instruction[4]:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_RECALLED_IS:
            if words(m.context)[b] == c:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_RECALLED_IS_NOT:
            if words(m.context)[b] != c:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_NONE:
            if r[b] == NONE:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_SOME:
            if r[b] != NONE:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_SAME_TEXT:
            if same_text(m, r[b], r[c]) == instruction[4]:
                pc = jump(pc + a)
            continue
        elif op == Op.IF_SAME_WORDS:
            size = 8 * length_of(r[b])
            equal = size == 8 * length_of(r[c]) and same_bytes(words(r[b])[2], words(r[c])[2], size)
            if equal == instruction[4]:
                pc = jump(pc + a)
            m.fuel -= size >> 6
            continue
        elif op == Op.FIRST:
            if words(r[c])[0]:
                r[b], r[instruction[4]] = words(words(r[c])[2])[0], 1
            else:
                r[instruction[4]], pc = 0, jump(pc + a)
            continue
        elif op == Op.COUNT_ONE:
            if r[c] > 0:
                r[b] = 1
            else:
                r[b], pc = 0, jump(pc + a)
            continue
        elif op == Op.NEXT:
            position = r[instruction[4]]
            if position < words(r[c])[0]:
                r[b] = words(words(r[c])[2])[position]
                r[instruction[4]] = position + 1
                pc = jump(pc + a)
                m.fuel -= 1
            if m.fuel >= 0:
                continue
        elif op == Op.COUNT_UP:
            if r[b] < r[c]:
                r[b] += 1
                pc = jump(pc + a)
                m.fuel -= 1
            if m.fuel >= 0:
                continue
        elif op == Op.ACCEPT:
            if accept(m, m.code + b, c):
                pc = jump(pc + a)
            continue
        elif op == Op.ADD:
            if not add_overflows(r[b], r[c]) and wrapping_add(r[b], r[c]) != NONE:
                r[a] = wrapping_add(r[b], r[c])
                continue
            m.status = Status.OVERFLOW
        elif op == Op.ADD_DAYS:
            day = wrapping_add(r[b], r[c])
            if FIRST_DAY <= day <= LAST_DAY:
                r[a] = day
                continue
            m.status = Status.OUT_OF_CALENDAR
        elif op == Op.SUBTRACT:
            if not subtract_overflows(r[b], r[c]) and wrapping_add(r[b], -r[c]) != NONE:
                r[a] = wrapping_add(r[b], -r[c])
                continue
            m.status = Status.OVERFLOW
        elif op == Op.MULTIPLY:
            if not multiply_overflows(r[b], r[c]) and wrapping_multiply(r[b], r[c]) != NONE:
                r[a] = wrapping_multiply(r[b], r[c])
                continue
            m.status = Status.OVERFLOW
        elif op == Op.DIVIDE or op == Op.MODULO:
            if r[c] == 0:
                m.status = Status.DIVIDED_BY_ZERO
            else:
                r[a] = r[b] // r[c] if op == Op.DIVIDE else r[b] % r[c]
        elif op == Op.HASH_OF:
            r[a] = r[b] >> HASH_SHIFT
            continue
        elif op == Op.IN_CALENDAR:
            if b <= r[a] <= c:
                continue
            m.status = Status.OUT_OF_CALENDAR
        elif op == Op.LOAD:
            r[a] = read(m, c, r[b])
            if not m.in_past:
                continue
        elif op == Op.NOTE:
            record(m, note_cell(c, r[a]), r[b])
        elif op == Op.NOTED:
            r[a] = noted(m, c, r[b])
            continue
        elif op == Op.KEPT:
            r[a] = kept(m, r[b], c)
            continue
        elif op == Op.CHAIN:
            r[a] = chain(m, r[b], c, instruction[4])
        elif op == Op.ALLOCATE:
            r[a] = allocate(m, b)
        elif op == Op.MEMBER:
            r[a] = words(r[b])[c]
            continue
        elif op == Op.SET_MEMBER:
            words(r[a])[c] = r[b]
            continue
        elif op == Op.NEW_LIST:
            r[a] = new_list(m, b)
        elif op == Op.APPEND:
            append(m, r[a], r[b])
        elif op == Op.ITEM:
            position = r[c] + length_of(r[b]) if r[c] < 0 else r[c]
            if below(position, length_of(r[b])):
                r[a] = item_of(r[b], position)
                continue
            m.status = Status.BAD_INDEX
        elif op == Op.RECALL:
            r[a] = words(m.context)[b]
            continue
        elif op == Op.GET:
            r[a] = words(machine)[b]
            continue
        elif op == Op.SET:
            words(machine)[b] = r[a]
            continue
        elif op == Op.ADDRESS:
            r[a] = b
            continue
        elif op == Op.CALL or op == Op.CALL_AT:
            m.fuel -= 1
            r[c] = r[instruction[4]]
            if call_address(m.execute, machine, m.code + (b if op == Op.CALL else r[b]), frame + 8 * c):
                return m.status
            r[a] = m.result
        elif op == Op.ATTEMPT:
            checkpoint, out_top, in_past = episode_at(m.episode).entries, m.out_top, m.in_past
            m.checkpoint = checkpoint
            r[a] = call_address(m.execute, machine, m.code + r[b], frame + 8 * c)
            if r[a] >= instruction[4]:
                return m.status
            if r[a]:
                rollback(m, checkpoint)
                m.status, m.out_top, m.in_past = Status.OK, out_top, in_past
                m.dirty = episode_at(m.episode).setup_dirty if in_past else episode_at(m.episode).dirty
        elif op == Op.RETURN:
            m.result = r[a]
            return 0
        elif op == Op.FAIL:
            m.status = a
        elif op == Op.RAISE:
            if r[a]:
                raised: int = r[a]
                m.status = raised
                return raised
        elif op == Op.PUT:
            put_bytes(m, m.code + a, b)
        elif op == Op.PUT_TEXT:
            put_bytes(m, m.code + a, b)
            put_text(m, r[c])
        elif op == Op.PUT_ESCAPED:
            put_bytes(m, m.code + a, b)
            put_escaped(m, r[c])
        elif op == Op.PUT_CELL:
            put_bytes(m, m.code + a, b)
            put_escaped(m, read(m, instruction[4], r[c]))
        elif op == Op.PUT_NUMBER:
            if put_bytes(m, m.code + a, b):
                put_number(m, r[c], instruction[4])
        elif op < Op.STORE:
            output_operation(m, op, r, a, b, c, instruction[4])
        elif op < Op.SET_ITEM:
            table_operation(m, op, r, a, b, c, instruction[4])
        elif op < Op.TEXT_ORDER:
            list_operation(m, op, r, a, b, c, instruction[4])
        elif op < Op.TOKENIZE:
            string_operation(m, op, r, a, b, c, instruction[4])
        elif op < Op.OPEN:
            r[a] = tokenize(m, r[b], r[c], r[instruction[4]])
        elif op < Op.KEEP:
            read_operation(m, op, r, a, b, c)
        elif op < Op.BETWEEN:
            memo_operation(m, op, r, a, b, c)
        else:
            chance_operation(m, op, r, a, b, c, instruction[4])
        if m.status or m.fuel < 0:
            m.status = m.status or Status.OUT_OF_FUEL.value
            m.failed_at = here - m.code
            return m.status
